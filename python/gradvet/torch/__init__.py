"""What is particular to PyTorch: drop-in `gradcheck` and `gradgradcheck`, and decompositions."""

from torch.autograd.gradcheck import GradcheckError

from gradvet.torch._decompositions.own import check_decomposition
from gradvet.torch._gradcheck import gradcheck, gradgradcheck

__all__ = ["GradcheckError", "check_decomposition", "gradcheck", "gradgradcheck"]
