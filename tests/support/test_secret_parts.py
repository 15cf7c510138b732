"""A secret may hold a token among other text, and a program may print the token alone."""

import pytest

from orchestrator.support.redaction import Redactor

TOKEN = "k3Jx9-Qm2Zr7_Lw5Tb8Vn"


@pytest.mark.parametrize("secret", [f"Bearer {TOKEN}", f"builder:{TOKEN}", f'{{"user": "builder", "key": "{TOKEN}"}}'])
def test_the_token_is_masked_and_the_ordinary_words_are_not(secret):
    assert Redactor([secret]).text(f"user builder was refused with {TOKEN}") == "user builder was refused with ***"
