"""The browser app: lessons that teach the models, and a workbench that applies them."""

from ogive.app.server import create_app, serve

__all__ = ["create_app", "serve"]
