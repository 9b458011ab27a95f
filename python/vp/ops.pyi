from typing import Any, Protocol

class _Operator(Protocol):
    name: str
    def __call__(self, *inputs: Any, **attrs: Any) -> Any: ...

class _Plugin(Protocol):
    def __getattr__(self, name: str) -> _Operator: ...

def __getattr__(name: str) -> _Plugin: ...
