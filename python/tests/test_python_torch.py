"""Exchange with PyTorch, on the CPU and on a GPU."""

import weakref

import pytest
from probe_support import probe

import vp

torch = pytest.importorskip("torch")


class WithoutTable(torch.Tensor):
    """A tensor as before PyTorch 2.10, which has only the Python protocol."""

    __dlpack_c_exchange_api__ = None


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "int64", "bool", "complex64"])
def test_a_round_trip_shares_memory(device, dtype):
    x = torch.arange(6, device=device).reshape(2, 3).to(getattr(torch, dtype))
    tensor = vp.from_dlpack(x)
    back = torch.from_dlpack(tensor)
    assert (tensor.dtype, tensor.device) == (dtype, str(x.device))
    assert back.data_ptr() == x.data_ptr()
    assert torch.equal(back, x)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.T,
        lambda x: x[:, 1::2],
        lambda x: x[1, 2],
        lambda x: x[:0],
        lambda x: x[0].expand(5, 4),
    ],
)
def test_any_layout(device, view):
    x = view(torch.arange(12.0, device=device).reshape(3, 4))
    assert torch.equal(torch.from_dlpack(probe.scale(x, 2.0)), x * 2)
    assert torch.equal(torch.from_dlpack(vp.from_dlpack(x)), x)


def test_in_place_and_out(device):
    x, out = torch.arange(4.0, device=device), torch.zeros(4, device=device)
    probe.negate(x)
    assert probe.scale(x, 2.0, out=out) is out
    assert (x.tolist(), out.tolist()) == ([0, -1, -2, -3], [0, -2, -4, -6])


@pytest.mark.parametrize(
    ("make", "remedy"),
    [
        (lambda: torch.ones(2, requires_grad=True), "detach"),
        (lambda: torch.tensor([1j]).conj(), "resolve_conj"),
        (lambda: torch.tensor([1j]).conj().imag, "resolve_neg"),
        (lambda: torch.ones(2).to_sparse(), None),
        (lambda: torch.ones(2, device="meta"), None),
    ],
)
def test_tensors_whose_memory_is_not_their_value_are_refused(make, remedy):
    with pytest.raises(vp.ExchangeError, match=remedy) as caught:
        probe.scale(make())
    assert "\n" not in str(caught.value)


def test_a_negated_view_is_refused_without_the_table_too():
    negated = torch.tensor([1j]).conj().imag
    negated.__class__ = WithoutTable
    with pytest.raises(vp.ExchangeError, match="resolve_neg"):
        probe.scale(negated)


def test_an_import_keeps_its_shape_and_lets_go(device):
    x = torch.zeros(2, 3, device=device)
    tensor, alive = vp.from_dlpack(x), weakref.ref(x)
    x.t_()
    assert probe.scale(tensor).shape == (2, 3)
    del x, tensor
    vp.collect()
    assert alive() is None


def test_a_function_written_with_pytorch(device):
    @vp.operator(cuda=True)
    def square(x):
        assert x.device.startswith(device)
        return torch.from_dlpack(x).square()

    pipe = vp.Pipeline(probe.scale(square(probe.count(300)), 2.0), device=device)
    results = torch.cat([torch.from_dlpack(batch) for batch in pipe])
    assert results[:, 0].tolist() == [2 * i * i for i in range(300)]
