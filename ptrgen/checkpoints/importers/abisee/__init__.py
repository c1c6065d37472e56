"""The paper's TensorFlow implementation, abisee/pointer-generator."""
