from tests.support.vendors import vendor

__all__ = ["vendor"]
