"""COBWEB's concept tree as an outline."""

import numpy as np

from bitgrove._input import Schema
from bitgrove.cluster._cobweb_acuity import find_sharpness
from bitgrove.cluster._cobweb_columns import decode, nominal_columns
from bitgrove.cluster._cobweb_concepts import Concepts


def write_outline(
    concepts: Concepts,
    cluster_concepts: np.ndarray,
    schema: Schema,
    origins: dict[int, int],
    acuity: np.ndarray,
    max_depth: int | None,
    max_columns: int | None,
) -> str:
    """A line for each concept, with the columns that most set it apart from its parent."""
    depths, nominal = concepts.depths(max_depth), nominal_columns(schema)
    typical, spreads = concepts.summarise(len(depths), schema)
    values = [decode(column, j, schema, origins) for j, column in enumerate(typical.T)]
    telling = concepts.telling_columns(len(depths), find_sharpness(acuity))[:, :max_columns]
    clusters = {c: f" (cluster {label})" for label, c in enumerate(cluster_concepts)}

    def describe(concept: int, j: int) -> str:
        value, spread = values[j][concept], spreads[concept, j]
        if nominal[j]:
            return f"{value} ({spread:.0%})"
        if j in schema.types:
            return f"{value} ± {spread:.3g} {schema.types[j].unit or ''}".rstrip()
        return _describe_number(value, spread)

    lines = []
    for concept in concepts.outline(len(depths)):
        shown = [j for j in sorted(telling[concept]) if not np.isnan(typical[concept, j])]
        lines.append(
            f"{'  ' * depths[concept]}concept {concept}{clusters.get(concept, '')}, weight "
            f"{concepts.weights[concept]:.10g}: "
            + ", ".join(f"{schema.label(j)} = {describe(concept, j)}" for j in shown)
        )
    return "\n".join(lines)


def _describe_number(mean: float, deviation: float) -> str:
    """The mean with enough digits to show differences as small as the deviation."""
    n_digits = 3 + int(np.log10(max(abs(mean) / deviation, 1))) if deviation else 10
    return f"{float(f'{mean:.{min(n_digits, 17)}g}'):.15g} ± {deviation:.3g}"
