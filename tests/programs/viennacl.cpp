// ViennaCL keeps its handles in reference-counting wrappers, and releases some in static destructors.
#define CL_TARGET_OPENCL_VERSION 120
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define VIENNACL_WITH_OPENCL
#include <viennacl/linalg/inner_prod.hpp>
#include <viennacl/vector.hpp>

#include <iostream>

int main()
{
    viennacl::vector<float> sum = viennacl::scalar_vector<float>(1000, 0);

    for (int i = 0; i < 20; i++) {
        viennacl::vector<float> step = viennacl::scalar_vector<float>(1000, 1);
        sum += step;
    }
    std::cout << float(viennacl::linalg::inner_prod(sum, sum)) << "\n";
    return 0;
}
