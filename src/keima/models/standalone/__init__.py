"""The code that is copied beside an exported ONNX network, so that it can be run without Keima.

This code must therefore not import Keima.
"""
