"""Runs a small network on the GPU, five times."""
import ncnn
import numpy

LAYERS = """7767517
4 4
Input data 0 1 data
Pooling pool 1 1 data pooled 0=0 1=2 2=2
ReLU relu 1 1 pooled positive
AbsVal magnitude 1 1 positive output
"""


def make_network():
    network = ncnn.Net()
    network.opt.use_vulkan_compute = True
    network.load_param_mem(LAYERS)
    network.load_model(ncnn.DataReaderFromEmpty())
    return network


network = make_network()
for picture in range(5):
    pixels = numpy.arange(3 * 64 * 64, dtype="float32").reshape(3, 64, 64) % (7 + picture)
    with network.create_extractor() as extractor:
        extractor.input("data", ncnn.Mat(pixels))
        print(numpy.array(extractor.extract("output")[1]).sum())
del extractor, network
ncnn.destroy_gpu_instance()
