"""TM61x: jobs on several devices and machines."""

from .model import Code

NOT_SHARDED = Code(
    "TM610",
    "model that is not sharded",
    "The port trains to the same weights, but every worker keeps all of them, with their gradients and optimizer "
    "state. So it needs more memory, and code that measures a worker's shard measures the whole parameter.",
    "model = FullyShardedDataParallel(model)",
    "If the model does not fit on one device, shard it with `AutoParallel(net).hsdp()`, in graph mode.",
    is_note=True,
)
DOCUMENTED_LAUNCH = Code(
    "TM611",
    "PyTorch launch command in a document",
    "A document tells its reader to start PyTorch's workers. A port's are started by `msrun`.",
    "torchrun --nproc_per_node=2 train.py",
    "Use: msrun --worker_num=N --local_worker_num=N --join=True SCRIPT",
    is_note=True,
)
VISIBLE_DEVICES = Code(
    "TM612",
    "CUDA_VISIBLE_DEVICES",
    "The variable chooses among NVIDIA's devices only.",
    "CUDA_VISIBLE_DEVICES=0,1 python train.py",
    "On Ascend, the equivalent is ASCEND_RT_VISIBLE_DEVICES.",
    is_note=True,
)
NO_SHARD = Code(
    "TM613",
    "use of one worker's shard",
    "Every worker of a port holds whole parameters, so there is no shard to save, load or compute with.",
    "FSDP.state_dict_type(model, StateDictType.LOCAL_STATE_DICT)",
    "Use the full or the sharded state dict, and plain tensors between the layers of a tensor-parallel plan.",
)
NORM_OF_SHARD = Code(
    "TM614",
    "clipping by the norm of a shard",
    "Under `FullyShardedDataParallel`, PyTorch's `nn.utils.clip_grad_norm_` clips each "
    "worker's shard by that shard's norm. A port clips by the norm of the whole gradient.",
    "nn.utils.clip_grad_norm_(sharded.parameters(), 1.0)",
    "Call `sharded.clip_grad_norm_(1.0)`, which takes the whole norm in both frameworks.",
    is_note=True,
)
EMPTY_SHARE = Code(
    "TM615",
    "empty batch in SyncBatchNorm",
    "Every worker must take part in the layer's backward pass, and a port passes no gradient through an empty tensor.",
    "norm(features[:0]).sum().backward()",
    "Give every worker at least one sample, or use a plain BatchNorm for this layer.",
)
