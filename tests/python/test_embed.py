"""Markets on embeddings. The models come from Hugging Face."""

import importlib.util
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

import hetra

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")
WORDS = {
    "kitchen": {"fruit": "apple pear plum cherry mango peach", "bread": "loaf bagel baguette roll bun toast"},
    "garage": {"car": "sedan truck van taxi jeep coupe", "tool": "hammer wrench drill saw pliers chisel"},
}
FRAMES = [
    "I bought a {}.",
    "Where is the {}?",
    "That {} was cheap.",
    "She wants another {}.",
    "A small {}.",
    "No {} is left.",
]


@pytest.fixture(scope="module")
def encoder():
    try:
        return hetra.embed.TextEncoder()
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        pytest.skip(f"the model cannot be fetched: {error}")


def sentences(site, frames):
    rows = [
        (frame.format(word), label)
        for label, words in WORDS[site].items()
        for word in words.split()
        for frame in frames
    ]
    return pd.DataFrame(rows, columns=["text", "label"])


def test_a_text_has_one_embedding_in_any_batch(encoder):
    texts = pd.Series(
        ["A cat sleeps.", "A kitten is napping on the warm windowsill.", "Interest rates rose.", ""], list("abcd")
    )
    found = encoder(texts)
    assert (found.shape, list(found.index)) == ((4, 384), list("abcd"))
    pd.testing.assert_frame_equal(encoder(texts, batch_size=1), found, atol=1e-5)
    similarity = found @ found.T
    assert np.diag(similarity) == pytest.approx(1, abs=1e-5)
    assert similarity.loc["a", "b"] > similarity.loc["a", "c"] + 0.3
    with pytest.raises(hetra.DataError, match="None is not text"):
        encoder(["a", None])
    with pytest.raises(hetra.InvalidArgument, match="not a single one"):
        encoder("a")


def test_the_right_source_is_found_and_another_encoder_never_is(encoder):
    market = hetra.Market.from_bytes()
    for site in WORDS:
        rows = sentences(site, FRAMES)
        inputs = encoder(rows["text"])
        market.add(site, hetra.train(inputs.assign(label=rows["label"]), target="label"), hetra.spec.create(inputs))
    mine = sentences("garage", ["He bought the {}.", "Is that {} yours?", "A big {}."])
    user_spec = hetra.spec.create(encoder(mine["text"]))
    assert hetra.spec.from_bytes(user_spec.to_bytes()).encoder == encoder.name
    assert market.search(user_spec, force=True).learnwares.index[0] == "garage"
    assert (market.reuse(encoder(mine["text"]), force=True)["prediction"] == mine["label"]).mean() > 0.9

    unrelated = [f"Interest rates {verb} by {k} points." for verb in ("rose", "fell") for k in range(30)]
    assert not market.search(hetra.spec.create(encoder(unrelated)))

    # These texts are short, so its numbers are the very same.
    other = hetra.embed.TextEncoder(max_tokens=64)(mine["text"])
    assert market.search(hetra.spec.create(other), force=True).learnwares.empty
    with pytest.raises(hetra.DataError, match="no learnware takes any"):
        market.reuse(other, force=True)


def test_a_copy_in_a_folder_is_the_same_encoder(encoder):
    os.makedirs("copy/onnx")
    with pytest.raises(hetra.DataError, match=r"lacks tokenizer\.json"):
        hetra.embed.TextEncoder("copy")
    for name in ("tokenizer.json", "onnx/model.onnx"):
        shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", name), f"copy/{name}")
    pd.testing.assert_frame_equal(hetra.embed.TextEncoder("copy")(["word"]), encoder(["word"]))


@pytest.mark.skipif(not importlib.util.find_spec("transformers"), reason="PyTorch is too large to install for each run")
def test_an_image_has_one_embedding_in_any_form():
    from PIL import Image

    stripes, noise = (
        np.tile(np.uint8([0, 0, 255, 255]), (32, 8)),
        np.random.default_rng(0).integers(256, size=(32, 32), dtype=np.uint8),
    )
    Image.fromarray(stripes).save("stripes.png")
    found = hetra.embed.ImageEncoder()([stripes, Image.fromarray(stripes), "stripes.png", noise]).to_numpy()
    assert found[:3] @ found[0] == pytest.approx(1, abs=1e-4)
    assert found[3] @ found[0] < 0.9
