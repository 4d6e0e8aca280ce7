"""PyTorch's launch commands, as repositories write them, and the same jobs under msrun."""

import pytest
from project.projects import MODEL, codes
from project.test_notebooks import notebook

from torch2ms.convert.other_files import in_file

LOCAL = "--master_addr=127.0.0.1 --master_port=29500 --join=True"
MEGATRON = """ARGS=(
    --nproc_per_node $GPUS  # on each machine
    --nnodes $NODES
)
ARGS+=(--node_rank "$RANK")
torchrun "${ARGS[@]}" pretrain.py ${MODEL[@]}
"""
SLURM = """export LAUNCHER="python -u -m torch.distributed.run \\
    --nproc_per_node 8 --nnodes $SLURM_NNODES \\
    --rdzv_endpoint $HEAD:6000 --rdzv_backend c10d --tee 3"
srun bash -c "$LAUNCHER $CMD"
"""


@pytest.mark.parametrize(
    ("name", "text", "command"),
    [
        (
            "README.md",
            "torchrun --nproc_per_node=2 --master_port=<your_port> a.py --data <path/to/data> <in.txt >out.txt",
            "--worker_num=2 --local_worker_num=2 --master_addr=127.0.0.1 --master_port=<your_port> --join=True a.py "
            "--data <path/to/data>",
        ),
        ("a.sh", "torchrun --standalone a.py", f"--worker_num=1 --local_worker_num=1 {LOCAL} a.py"),
        (
            "a.sh",
            "torchrun --nnodes=2 --node_rank=1 --nproc-per-node 4 \\\r\n --master_addr=10.0.0.1 --master-port 7 "
            "a.py --nnodes 3 --name 'a b' 2>&1 | tee log",
            "--worker_num=8 --local_worker_num=4 --node_rank=1 --master_addr=10.0.0.1 --master_port=7 --join=True "
            "a.py --nnodes 3 --name 'a b'",
        ),
        (
            "a.sh",
            'python -m torch.distributed.launch --nproc=${N:-2} --nnodes "$M" $(dirname "$0")/a.py "${@:3}" # go',
            f"--worker_num=$((${{N:-2}}*$M)) --local_worker_num=${{N:-2}} --node_rank=0 {LOCAL} "
            '$(dirname "$0")/a.py --local-rank=MSRUN_LOCAL_RANK "${@:3}"',
        ),
        (
            "a.sh",
            "python -m torch.distributed.launch --use_env --nproc_per_node=2 -m pkg.train; echo",
            f"--worker_num=2 --local_worker_num=2 {LOCAL} python -m pkg.train",
        ),
        (
            "a.sh",
            "torchrun --nnodes=1:3 --nproc_per_node=gpu --rdzv-backend=c10d --rdzv-endpoint=$HOST a.py",
            "--worker_num=$(($DEVICES*3)) --local_worker_num=$DEVICES --master_addr=${HOST%:*} --master_port=29500 "
            "--join=True a.py",
        ),
        (
            "Makefile",
            "go:\n\ttorchrun --nnodes=$(N) --nproc_per_node=$(G) --node_rank=$(R) --rdzv_endpoint=localhost:0 a.py",
            f"--worker_num=$$(($(G)*$(N))) --local_worker_num=$(G) --node_rank=$(R) {LOCAL} a.py",
        ),
        (
            "a.sh",
            MEGATRON,
            f"--worker_num=$(($GPUS*$NODES)) --local_worker_num=$GPUS --node_rank=$RANK {LOCAL} "
            "pretrain.py ${MODEL[@]}",
        ),
        (
            "a.slurm",
            SLURM,
            "--worker_num=$((8*$SLURM_NNODES)) --local_worker_num=8 --master_addr=$HEAD --master_port=6000 "
            "--join=True SCRIPT",
        ),
        (
            "a.sh",
            "accelerate launch --multi_gpu --num_processes 8 --num_machines 2 --machine_rank 1 a.py",
            f"--worker_num=8 --local_worker_num=4 --node_rank=1 {LOCAL} a.py",
        ),
        (
            "Dockerfile",
            'CMD ["torchrun", "--nproc_per_node=2", "a.py"]',
            f"--worker_num=2 --local_worker_num=2 {LOCAL} a.py",
        ),
    ],
)
def test_a_command_becomes_the_same_job(name, text, command):
    (found,) = in_file(name, text)
    assert (found.code, found.remedy.partition("Use: msrun ")[2]) == ("TM205", command)


def test_what_msrun_does_not_do_is_said():
    (found,) = in_file("a.sh", "torchrun --nnodes=1:4 --max-restarts=3 a.py")
    assert "not elastic" in found.remedy and "does not restart" in found.remedy
    (found,) = in_file("a.sh", "torchrun $OPTIONS a.py")
    assert "Carry over the options in $OPTIONS" in found.remedy


def test_documents_notebooks_and_devices(run, port):
    script = "import os\nimport torch.distributed as dist\nos.environ['CUDA_VISIBLE_DEVICES'] = '1'  # --local_rank\n"
    conversion = run(
        {
            "a.py": MODEL,
            "train.py": f"{script}if __name__ == '__main__':\n    dist.init_process_group()\n",
            "go.sh": "CUDA_VISIBLE_DEVICES=2,3 python -m torch.distributed.launch --nnodes=2 --node_rank=1 train.py",
            "README.md": "We use torchrun.\nRun `torchrun --nnodes=3 train.py` on each.",
            "b.ipynb": notebook("%env CUDA_VISIBLE_DEVICES=0\n!torchrun --nproc_per_node=2 \\\n  --nnodes=2 a.py"),
        }
    )
    assert [code for _, code in codes(conversion)] == ["TM611", "TM612", "TM205", "TM612", "TM205", "TM612"]
    assert "--node_rank=1" in conversion.launch_command and "--local_rank=MSRUN" in conversion.launch_command
    notes = (port / "PORT_NOTES.md").read_text()
    assert "ASCEND_RT_VISIBLE_DEVICES=2,3" in notes and "--worker_num=4" in notes
    assert f"--worker_num=3 --local_worker_num=1 --node_rank=0 {LOCAL} train.py\n" in notes
