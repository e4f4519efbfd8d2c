from .features.errors import ToonfitError as ToonfitError
