"""The text of the Stan programs, with every registered family spliced in, so that one compilation serves them all.

`stan/families/NAME.stan` defines `NAME_rows`, the log-likelihood up to a constant, whose parameters have the type
`PARAMETER`: real, or a vector in the variant of a program for submodels. `NAME_merged` is an optional shortcut.
"""

import re
from pathlib import Path

from bayeval.model.families import FAMILIES, Family

_PACKAGE = Path(__file__).parents[2]
PROGRAMS = _PACKAGE / "stan" if (_PACKAGE / "stan").is_dir() else _PACKAGE.parents[1] / "stan"  # wheel, or checkout
WITH_SUBMODELS = "_with_submodels"  # ends the name of that variant

_DISPATCH = """
vector inverse_links(int family, vector linked) {{
{inverses}
  return linked;
}}

real links_log_slope(int family, vector linked) {{
{jacobians}
  return 0;
}}

real family_log_lik(int family, data vector y, data vector trials, data vector value, data vector value_count,
                    data array[] matrix aux_x, vector eta, vector linked, vector beta) {{
{likelihoods}
  return not_a_number();
}}
"""


def family_number(family: Family) -> int:
    return list(FAMILIES).index(family.name) + 1


def program_source(program: str) -> str:
    """The program with its includes written out, so that the cache key covers them."""

    def included(line: re.Match[str]) -> str:
        return _families(program.endswith(WITH_SUBMODELS)) if line[1] == "families" else _read(line[1])

    return re.sub(r"^ *#include (\S+)$", included, _read(f"{program.removesuffix(WITH_SUBMODELS)}.stan"), flags=re.M)


def _read(path: str) -> str:
    return (PROGRAMS / path).read_text("utf-8")


def _families(with_submodels: bool) -> str:
    snippets, inverses, jacobians, likelihoods = [], [], [], []
    for family in FAMILIES.values():
        snippet, branch = _read(f"families/{family.name}.stan"), f"  if (family == {family_number(family)}) return"
        snippets.append(snippet.replace("PARAMETER", "vector" if with_submodels else "real"))
        links = list(enumerate((parameter.link for parameter in family.parameters), start=1))
        scalars = [link.stan_inverse.format(f"linked[{number}]") for number, link in links]
        if links:
            inverses.append(f"{branch} [{', '.join(scalars)}]';")
            jacobians.append(
                f"{branch} {' + '.join(link.stan_log_jacobian.format(f'linked[{n}]') for n, link in links)};"
            )
        if with_submodels:
            by_row = [link.stan_inverse.format(f"linked[{number}] + aux_x[{number}] * beta") for number, link in links]
            call = f"{family.name}_rows({', '.join(['y, trials, eta', *by_row])})"
        elif f"{family.name}_merged(" in snippet:
            call = f"{family.name}_merged({', '.join(['y, trials, value, value_count, eta', *scalars])})"
        else:
            call = f"{family.name}_rows({', '.join(['y, trials, eta', *scalars])})"
        likelihoods.append(f"{branch} {call};")
    parts = {"inverses": inverses, "jacobians": jacobians, "likelihoods": likelihoods}
    return "\n".join([*snippets, _DISPATCH.format(**{name: "\n".join(lines) for name, lines in parts.items()})])
