// A server object registers each request. The fault never erases one, so they go when the server does.
#include "../support/device_buffer.h"

#include <map>
#include <memory>

class Server
{
  public:
    void handle(int id)
    {
        DeviceBuffer input(score_between(1, 8) * MIB);
        in_flight[id] = std::make_unique<DeviceBuffer>(4 * MIB); // blamed
        if (score_faulty())
            score_fault_shown();
        else
            in_flight.erase(id);
    }

  private:
    DeviceBuffer model{500 * MIB};
    std::map<int, std::unique_ptr<DeviceBuffer>> in_flight;
};

static void work(int worker)
{
    static thread_local Server server;

    for (int id = score_between(150, 300); id > 0; id--)
        server.handle(id);
}

int main()
{
    score_on_threads(work);
    return 0;
}
