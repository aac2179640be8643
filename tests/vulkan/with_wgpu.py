"""with_wgpu.py [leak]: copies into a new buffer for each frame, and reads it back."""
import sys

import wgpu

USAGE = wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST
device = wgpu.gpu.request_adapter_sync().request_device_sync()
source = device.create_buffer_with_data(data=bytes(range(256)) * 4096, usage=USAGE)
texture = device.create_texture(size=(256, 256, 1), format="rgba8unorm", usage=wgpu.TextureUsage.COPY_DST)
history = []
for frame in range(40):
    picture = device.create_buffer(label="picture", size=1 << 20, usage=USAGE)  # the fault
    encoder = device.create_command_encoder()
    encoder.copy_buffer_to_buffer(source, 0, picture, 0, 1 << 20)
    device.queue.submit([encoder.finish()])
    print(bytes(device.queue.read_buffer(picture, 4 * frame, 4)).hex())
    if "leak" in sys.argv:
        history.append(picture)
