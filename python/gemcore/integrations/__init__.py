"""The models in other libraries' conventions. Each module needs the extra of its name."""
