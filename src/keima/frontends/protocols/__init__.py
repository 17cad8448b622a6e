"""The protocols through which GUIs and game servers control the engine."""
