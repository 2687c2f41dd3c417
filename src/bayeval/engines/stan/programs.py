"""The text of the Stan programs, with families spliced in, so that one compilation serves many.

A program has the basic families, whose files `stan/families/NAME.stan` define `NAME_total`: the log-likelihood of all
rows, up to a constant. Its extended variant has every family, and submodels. It calls `NAME_row` for one row at a time,
which compiles several times faster than arithmetic on vectors. A family whose parameters are not scalars of their own
defines `NAME_joint_total` and `NAME_joint_prior` instead.
"""

import re
from pathlib import Path

from bayeval.model.families import BASIC, REGISTERED, Family
from bayeval.model.links import LOG, PROBABILITY_LINKS

_PACKAGE = Path(__file__).parents[2]
PROGRAMS = _PACKAGE / "stan" if (_PACKAGE / "stan").is_dir() else _PACKAGE.parents[1] / "stan"  # wheel, or checkout
EXTENDED = "_extended"  # ends the name of that variant

_DISPATCH = """
vector inverse_links(int family, vector linked) {{
{inverses}
  return exp(linked);
}}

real links_log_slope(int family, vector linked) {{
{jacobians}
  return sum(linked);
}}

real joint_prior(int family, data vector constants, vector linked, vector beta) {{
{priors}
  return 0;
}}

real family_log_lik(int family, data vector constants, data vector y, data vector trials, data vector value,
                    data vector value_count, data array[] matrix aux_x, vector eta, vector linked, vector beta) {{
{totals}
  return {otherwise};
}}
"""

_BY_ROW = """
real sum_of_rows(int family, data vector y, data vector trials, data array[] matrix aux_x, vector eta, vector linked,
                 vector beta) {{
  array[size(aux_x)] vector[rows(y)] shifts;
  for (a in 1 : size(aux_x)) {{
    shifts[a] = aux_x[a] * beta;
  }}
  vector[rows(linked)] own = linked;
  real total = 0;
  for (n in 1 : rows(y)) {{
    for (a in 1 : size(aux_x)) {{
      own[a] = linked[a] + shifts[a, n];
    }}
{rows}
  }}
  return total;
}}
"""


def family_number(family: Family) -> int:
    return [(known.name, known.link) for known in REGISTERED].index((family.name, family.link)) + 1


def has_stan_file(family: Family) -> bool:
    return (PROGRAMS / f"families/{family.stan_name}.stan").is_file()


def program_source(program: str) -> str:
    """The program with its includes written out, so that the cache key covers them."""

    def included(line: re.Match[str]) -> str:
        return _families(program.endswith(EXTENDED)) if line[1] == "families" else _read(line[1])

    return re.sub(r"^ *#include (\S+)$", included, _read(f"{program.removesuffix(EXTENDED)}.stan"), flags=re.M)


def _read(path: str) -> str:
    return (PROGRAMS / path).read_text("utf-8")


def _families(is_extended: bool) -> str:
    families = [family for family in (REGISTERED if is_extended else BASIC) if has_stan_file(family)]
    snippets = {family.stan_name: _read(f"families/{family.stan_name}.stan") for family in families}
    branches: dict[str, str] = dict.fromkeys(("inverses", "jacobians", "priors", "totals", "rows"), "")
    for family in families:
        for part, expression in _expressions(family, snippets[family.stan_name], is_extended).items():
            action = "total +=" if part == "rows" else "return"
            branches[part] += f"  if (family == {family_number(family)}) {action} {expression};\n"
    if not is_extended:
        return "\n".join([*snippets.values(), _DISPATCH.format(**branches, otherwise="not_a_number()")])
    dispatch = _DISPATCH.format(**branches, otherwise="sum_of_rows(family, y, trials, aux_x, eta, linked, beta)")
    return "\n".join([_read("include/links.stanfunctions"), *snippets.values(), _BY_ROW.format(**branches), dispatch])


def _expressions(family: Family, snippet: str, is_extended: bool) -> dict[str, str]:
    """What each part of the templates above has for the family, where that is not its default."""
    name, links = family.stan_name, dict(enumerate((parameter.link for parameter in family.parameters), start=1))
    link = f"{PROBABILITY_LINKS.index(family.link) + 1}, " if "(int link," in snippet else ""
    if f"{name}_joint_total(" in snippet:
        return {
            "priors": f"{name}_joint_prior({link}constants, linked, beta[1])",
            "totals": f"{name}_joint_total({link}y, trials, eta, constants, linked)",
        }
    scalars = [own.stan_inverse.format(f"linked[{number}]") for number, own in links.items()]
    if is_extended:
        by_row = [own.stan_inverse.format(f"own[{number}]") for number, own in links.items()]
        found = {"rows": f"{name}_row({link}{', '.join(['y[n], trials[n], eta[n]', *by_row])})"}
    else:
        found = {"totals": f"{name}_total({', '.join(['y, trials, value, value_count, eta', *scalars])})"}
    if set(links.values()) <= {LOG}:
        return found
    jacobians = [own.stan_log_jacobian.format(f"linked[{number}]") for number, own in links.items()]
    return found | {"inverses": f"[{', '.join(scalars)}]'", "jacobians": " + ".join(jacobians)}
