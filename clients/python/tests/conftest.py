import pytest
from shop import BINARY, Shop, run


@pytest.fixture
def new_shop(tmp_path, monkeypatch):
    """A bridge with no group yet."""
    if not BINARY.exists():
        pytest.skip("needs `cargo build`")
    monkeypatch.chdir(tmp_path)
    run("simulate --new-keys .")
    with Shop() as shop:
        shop.serve()
        yield shop


@pytest.fixture
def shop(new_shop):
    new_shop.open_books()
    return new_shop
