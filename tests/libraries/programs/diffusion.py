"""A small U-Net of diffusers: a training step, three schedulers, and a pipeline that is saved and loaded."""
# convert: --with diffusers

import torch
from common import fill, show, wave
from diffusers import (
    AutoencoderKL,
    DDIMPipeline,
    DDIMScheduler,
    DDPMScheduler,
    DiffusionPipeline,
    DPMSolverMultistepScheduler,
    EulerDiscreteScheduler,
    UNet2DConditionModel,
    UNet2DModel,
)

sizes = {"block_out_channels": (8, 16), "layers_per_block": 1, "norm_num_groups": 4, "sample_size": 8}
unet = UNet2DModel(
    down_block_types=("DownBlock2D", "AttnDownBlock2D"), up_block_types=("AttnUpBlock2D", "UpBlock2D"), **sizes
)
optimizer, noising = torch.optim.SGD(fill(unet).parameters(), lr=0.01), DDPMScheduler(100)
images, noise, steps = wave(2, 3, 8, 8), wave(2, 3, 8, 8).flip(3), torch.tensor([3, 70])
for _ in range(2):
    loss = torch.nn.functional.mse_loss(unet(noising.add_noise(images, noise, steps), steps).sample, noise)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    show("loss", loss)

for kind in (DDIMScheduler, EulerDiscreteScheduler, DPMSolverMultistepScheduler):
    scheduler = kind.from_config(noising.config)
    scheduler.set_timesteps(3)
    sample = noise[:1] * scheduler.init_noise_sigma
    with torch.no_grad():
        for step in scheduler.timesteps:
            predicted = unet(scheduler.scale_model_input(sample, step), step).sample
            sample = scheduler.step(predicted, step, sample).prev_sample
    show(kind.__name__, sample[0, 0, 0])

DDIMPipeline(unet, noising).save_pretrained("saved")
pipeline = DiffusionPipeline.from_pretrained("saved")
show("reloaded", pipeline.unet(images, steps).sample[0, 0, 0])
show("image", list(pipeline(num_inference_steps=2, generator=torch.Generator().manual_seed(0)).images[0].size))

conditional = UNet2DConditionModel(
    down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
    up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
    cross_attention_dim=8,
    attention_head_dim=2,
    **sizes,
)
show("conditional", fill(conditional)(wave(1, 4, 8, 8), 5, wave(1, 3, 8)).sample[0, 0, 0])
coder = AutoencoderKL(down_block_types=("DownEncoderBlock2D",) * 2, up_block_types=("UpDecoderBlock2D",) * 2, **sizes)
show("decoded", fill(coder).decode(coder.encode(images).latent_dist.mode()).sample[0, 0, 0])
