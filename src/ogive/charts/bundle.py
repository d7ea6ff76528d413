"""What a web page needs to draw charts offline."""

import json
from functools import cache


@cache
def javascript() -> str:
    """Vega, Vega-Lite and Vega-Embed as one ES module, which sets `vega`, `vegaLite` and `vegaEmbed` on `window`."""
    import vl_convert

    return vl_convert.javascript_bundle()  # type: ignore[call-arg]


def script_json(value: object) -> str:
    """JSON that is safe inside a `<script>` element, whatever text it holds."""
    return json.dumps(value, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")
