"""An axis value stays text, as real shells read the rendered line."""

import html
import json
import subprocess

import pytest

from orchestrator.environments.dockerfile import instructions, words
from orchestrator.errors import InputError

VALUE = "a \"b\" 'c' $(touch made) `touch made` <touch made; \\ ) } # \\"


@pytest.fixture
def last(jobs):
    def render(line):
        text = f"matrix: {{v: [{json.dumps(VALUE)}]}}\nenvironment: {{template: t.j2}}"
        return instructions(jobs(text, f"FROM a\n{line}\n")[0].recipe.dockerfile)[-1]

    return render


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        *(
            (line, VALUE)
            for line in (
                "RUN true \\\n # it's so\n && printf %s {{ v }}",
                "RUN true \\\n # it's {{ v }} \\\n && printf %s {{ v }}",
                "# it's \\\nRUN printf %s {{ v }}",
                'RUN printf %s "\\  \n{{ v }}"',
                'RUN printf %s "$(printf %s {{ v }})"',
                'RUN printf %s "$(printf %s "$( (true); printf %s \'{{ v }}\')")"',
                'RUN printf %s "$(true)$(case a in a) printf %s {{ v }};; esac)"',
                'RUN printf %s "$(: $((1 + (2))))${NONE}{{ v }}"',
                'RUN printf %s "`printf %s {{ v }}`"',
                'RUN x=`printf %s "{{ v }}"`; printf %s "$x"',
                'RUN x=`y=\\`printf %s {{ v }}\\`; printf %s "$y"`; printf %s "$x"',
                'RUN x=${NONE:-{{ v }}}; printf %s "$x"',
                'RUN [ "a" ] && printf %s {{ v }}',
                'RUN ["sh", "-c", "printf %s {{ v }}"]',
                "RUN printf %s {{ v | tojson }}",
                'RUN {{ ["printf", "%s", v] | tojson }}',
                "RUN printf %s {{ ('' | safe) ~ v }}",
                "RUN printf %s {{ ['' | safe, v] | join }}",
                "{% macro m(x) %} printf %s {{ x }} {% endmacro %}RUN {{ m(v) | trim }}",
                "{% set s %}printf %s {{ v }}{% endset %}RUN {{ s }}",
            )
        ),
        ("RUN printf %s '{{ v | tojson }}'", json.dumps(VALUE)),
        ("RUN printf %s {{ v | tojson | quote }}", json.dumps(VALUE)),
        *(
            (
                f"RUN printf %s {{{{ v | {name} }}}}",
                html.escape(VALUE, False).replace('"', "&#34;").replace("'", "&#39;"),
            )
            for name in ("e", "escape", "forceescape", "urlize")
        ),
    ],
)
def test_a_command_gets_the_value_as_text(last, tmp_path, shell, line, expected):
    instruction = last(line)
    assert subprocess.check_output(instruction.json_form or [shell, "-c", instruction.value], text=True) == expected
    assert not (tmp_path / "made").exists()


def test_docker_knows_no_command_substitution(last):
    assert words(last('ENV A="$(b `{{ v }}`)"').value, {}) == [f"A=$(b `{VALUE}`)"]


@pytest.mark.parametrize("word", ["$(( {{ v }} ))", '"${A:-{{ v }}}"', "\\{{ v | quote }}", "$'{{ v }}'"])
def test_a_place_with_no_quoting_is_refused(last, word):
    with pytest.raises(InputError, match=r"t.j2: .*cannot be quoted"):
        last(f"RUN echo {word}")
