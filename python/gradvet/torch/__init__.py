"""What is particular to PyTorch: its `gradcheck` and `gradgradcheck`, judged by gradvet."""

from torch.autograd.gradcheck import GradcheckError

from gradvet.torch._gradcheck import gradcheck, gradgradcheck

__all__ = ["GradcheckError", "gradcheck", "gradgradcheck"]
