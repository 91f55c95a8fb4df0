"""An 8-bit graph in floats. CUDA has no kernel for its products, and would hand each back."""

from pathlib import Path

import onnx
from onnx.helper import make_node


def widened(graph: Path) -> bytes:
    """The same weights, which the runtime multiplies out once as it loads them."""
    model, nodes = onnx.load(graph), []
    for node in model.graph.node:
        if node.op_type != "DynamicQuantizeMatMul":
            nodes.append(node)
            continue
        (tokens, whole, step, _, bias), (output,) = node.input, node.output
        cast, weight, product = (f"{output}.{part}" for part in ("cast", "weight", "product"))
        nodes += [
            make_node("Cast", [whole], [cast], to=onnx.TensorProto.FLOAT),
            make_node("Mul", [cast, step], [weight]),
            make_node("MatMul", [tokens, weight], [product]),
            make_node("Add", [product, bias], [output]),
        ]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return bytes(model.SerializeToString())
