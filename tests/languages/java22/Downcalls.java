package fixture;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;

/** Allocates through java.lang.foreign, and on a virtual thread. */
public final class Downcalls {
    static MethodHandle link(Linker.Option... options) {
        return Linker.nativeLinker().downcallHandle(SymbolLookup.loaderLookup().find("device_allocate").get(),
                FunctionDescriptor.of(JAVA_LONG, JAVA_LONG), options);
    }

    public static void main(String[] arguments) throws Throwable {
        Device.free(Device.allocate(64));
        long block = (long) link().invokeExact(Device.noted(1));
        MethodHandle critical = link(Linker.Option.critical(false));
        // A thread left in the wrong state would run on while the collector moves its objects.
        Thread collector = Thread.ofPlatform().start(() -> {
            for (int round = 0; round < 10; round++)
                System.gc();
        });
        while (collector.isAlive())
            block = (long) critical.invokeExact(2L);
        Thread.startVirtualThread(() -> Device.allocate(Device.noted(3))).join();
        Device.printNoted();
    }
}
