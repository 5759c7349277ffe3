"""The public functions on PyTorch's tensors and with `out=`, on a GPU."""

import pytest

from ci_matrix import reductions
from ci_matrix.system.driver import find_gpu

if find_gpu() is None:
    pytest.skip("needs a GPU", allow_module_level=True)
torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.int8])
@pytest.mark.parametrize(("shape", "axis"), [((1001,), 0), ((3333, 3), 0), ((3333, 7), 1), ((7, 14301), 1)])
def test_tensors_whose_memory_ends_inside_a_vector(dtype, shape, axis):
    whole = torch.randint(-3, 4, shape, device="cuda").to(dtype)
    for x in (whole, whole[1:], whole.t()):
        expected = x.double().sum(axis).to(dtype if dtype.is_floating_point else torch.int64)
        torch.testing.assert_close(reductions.sum(x, axis), expected, rtol=0, atol=0)


def test_a_tensor_is_reduced_on_pytorchs_current_stream():
    x = torch.zeros(2**24, device="cuda")
    reductions.sum(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        results = []
        for value in range(1, 5):
            torch.cuda._sleep(10**7)
            results.append(reductions.sum(x.fill_(value)))
        assert [result.item() for result in results] == [value * 2**24 for value in range(1, 5)]


def test_each_launch_sees_the_result_of_the_one_before():
    x = torch.empty(2**12, 2**12, device="cuda")
    totals = [reductions.sum(reductions.sum(x.fill_(value), 0)) for value in range(50)]
    assert [total.item() for total in totals] == [value * 2**24 for value in range(50)]


@pytest.mark.parametrize("size", [2**22, 2**24], ids=["one launch", "two launches"])
def test_a_captured_graph_can_be_replayed(size):
    x, graph = torch.ones(size, device="cuda"), torch.cuda.CUDAGraph()
    reductions.sum(x)
    with torch.cuda.graph(graph):
        total = reductions.sum(x)
    for value in (2, 3):
        x.fill_(value)
        graph.replay()
        assert total.item() == value * size


def test_dtype_and_out():
    x = torch.full((3, 2000), 100.0, dtype=torch.float16, device="cuda")
    assert reductions.sum(x, 1, dtype=torch.float32).tolist() == [200_000] * 3
    out = torch.zeros(3, 2, dtype=torch.int32, device="cuda")
    column = out[:, 1]
    assert reductions.sum(x, 1, dtype=torch.int32, out=column) is column
    assert out.tolist() == [[0, 200_000]] * 3
    array = cupy.zeros(3, "int32")
    assert reductions.sum(cupy.from_dlpack(x), 1, dtype="int32", out=array).tolist() == [200_000] * 3


def test_gradients_are_refused_unless_they_are_off():
    x = torch.ones(5, device="cuda", requires_grad=True)
    with pytest.raises(ValueError, match="requires gradients"):
        reductions.sum(x)
    with torch.no_grad():
        assert reductions.sum(x).item() == 5


def test_autograd_learns_that_out_was_written():
    weight, saved = torch.ones(2, device="cuda", requires_grad=True), torch.ones(2, device="cuda")
    loss = (weight * saved).sum()
    reductions.sum(torch.ones(2, 9, device="cuda"), 1, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_what_the_kernels_cannot_reach_is_refused():
    x = torch.ones(2, 3, device="cuda")
    for tensor, out, message in (
        (x.cpu(), None, "the input is a tensor on cpu"),
        (x.to_sparse(), None, "sparse"),
        (x.cfloat(), None, "complex64 arrays are not supported"),
        (x, torch.ones(2), "out is a tensor on cpu"),
        (x, cupy.ndarray(2, "float32"), "out must be a PyTorch tensor"),
        (x, x, r"out has the shape \(2, 3\), and the result \(2,\)"),
    ):
        with pytest.raises(ValueError, match=message):
            reductions.sum(tensor, 1, out=out)
