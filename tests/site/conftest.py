from tests.server.conftest import serving, talk

__all__ = ["serving", "talk"]
