import numpy as np
import pytest
from PIL import Image, ImageSequence

import gridfolk
from gridfolk.engine import EAST, NORTH, WEST, FieldOfView, Scene, Sprite
from gridfolk.rendering import draw, save_gif, to_text

RED, BLUE = (200, 0, 0), (0, 0, 200)
SHAPES = ["circle", "square", "triangle", "diamond", "star", "apple", "house"]


def one_cell(*sprites):
    return draw(Scene(1, 1, sprites), cell=40)


def test_a_sprite_colours_its_own_cell_and_no_other():
    changed = draw(Scene(2, 3, [Sprite(1, 2, "square", RED)]), cell=20) != draw(Scene(2, 3), cell=20)
    assert changed.shape == (40, 60, 3)
    assert changed.reshape(2, 20, 3, 20, 3).any(axis=(1, 3, 4)).tolist() == [[0, 0, 0], [0, 0, 1]]


def test_shapes_labels_and_facings_all_look_different():
    sprites = [Sprite(0, 0, shape, RED) for shape in SHAPES]
    sprites += [Sprite(0, 0, "circle", RED, label) for label in ("1", "7", "12")]
    sprites += [Sprite(0, 0, "circle", RED, facing=way) for way in (EAST, WEST)]
    assert len({one_cell(sprite).tobytes() for sprite in sprites}) == len(sprites)


def test_agents_that_share_a_cell_are_both_seen_above_other_things():
    agents = [Sprite(0, 0, "circle", color, agent=True) for color in (RED, BLUE)]
    picture = one_cell(*agents, Sprite(0, 0, "square", (0, 0, 0), size=1))
    assert all((picture == color).all(axis=-1).sum() > 200 for color in (RED, BLUE))


def test_what_an_agent_holds_is_seen_above_it():
    sprites = [Sprite(0, 0, "square", RED, index=0), Sprite(0, 0, "circle", BLUE, agent=True, index=0)]
    assert all((one_cell(*sprites) == color).all(axis=-1).sum() > 200 for color in (RED, BLUE))
    assert to_text(Scene(1, 1, sprites)) == "cs"


def test_a_field_of_view_turns_with_its_agent():
    views = [FieldOfView.facing(10, 20, way, ahead=4, behind=1, aside=2) for way in (NORTH, EAST, WEST)]
    assert views == [FieldOfView(6, 18, 6, 5), FieldOfView(8, 19, 5, 6), FieldOfView(8, 16, 5, 6)]


def test_a_caption_of_any_length_keeps_the_size():
    assert len({draw(Scene(3, 3, caption=text)).shape for text in ("step 1", "step 1000 " * 30)}) == 1


def test_a_tiny_map_leaves_room_for_its_caption():
    assert draw(Scene(1, 1, caption="step 1")).shape[1] > 2 * draw(Scene(1, 1)).shape[1]


def test_the_largest_map_stays_a_moderate_picture_and_shows_its_sprites():
    picture = draw(Scene(1024, 1024, [Sprite(5, 7, "star", RED)]))
    assert picture.shape == (1024, 1024, 3) and (picture[5, 7] != picture[9, 9]).any()


def test_text_shows_walls_levels_and_shared_cells():
    ground = np.full((2, 3, 3), 255, np.uint8)
    ground[0, 0] = 0
    players = [Sprite(1, 1, "circle", BLUE, level, "P", agent=True) for level in "12"]
    scene = Scene(
        2, 3, [*players, Sprite(1, 1, "apple", RED), Sprite(0, 2, "apple", RED, "3")], ground, "step 4"
    )
    assert [line.split() for line in to_text(scene).splitlines()] == [
        ["#", ".", "a3"],
        [".", "P1+P2", "."],
        ["step", "4"],
    ]


@pytest.mark.parametrize("show", [draw, to_text])
@pytest.mark.parametrize(
    ("scene", "message"),
    [
        (Scene(2, 2, [Sprite(2, 0, "star", RED)]), r"\(2, 0\) is off the 2x2 map"),
        (Scene(2, 2, [Sprite(0, 0, "circel", RED)]), "did you mean 'circle'"),
        (Scene(2, 2, [Sprite(0, 0, "star", RED, facing=4)]), "faces"),
        (Scene(2, 2, [Sprite(0, 0, "star", "red")]), "color"),
        (Scene(2, 2, [Sprite(0, 0, "star", (0, 0, 256))]), "color"),
        (Scene(2, 2, [(0, 0)]), "Sprite"),
        (Scene(2, 2, ground=np.zeros((2, 2))), "ground"),
        (Scene(2, 2, legend={"water": "blue"}), "color"),
        (Scene(2, 2, facts={"level": 1}), "list of dicts"),
        (Scene(2, 2, series={"tax": [0.1]}), "'tax' must be a number"),
        (Scene(2, 2, views=[3]), "FieldOfView"),
        (Scene(2, 2, views=[FieldOfView.around(0, 0, 1, np.ones((2, 2)))]), r"shape \(3, 3\)"),
        (Scene(0, 2), "at least one cell"),
        (None, "Scene"),
    ],
)
def test_a_bad_scene_is_named(show, scene, message):
    with pytest.raises(gridfolk.InputError, match=message):
        show(scene)


def test_a_gif_holds_every_frame_and_rests_on_the_last(tmp_path):
    frames = [draw(Scene(1, 3, [Sprite(0, col, "square", RED)]), cell=10) for col in range(3)]
    save_gif(iter(frames), tmp_path / "new é" / "walk.gif", fps=10)
    with Image.open(tmp_path / "new é" / "walk.gif") as gif:
        saved = [
            (np.array(frame.convert("RGB")), frame.info["duration"]) for frame in ImageSequence.Iterator(gif)
        ]
    assert [duration for _, duration in saved] == [100, 100, 1000]
    np.testing.assert_allclose(np.array([frame for frame, _ in saved], int), frames, atol=16)


@pytest.mark.parametrize("frames", [[], [np.zeros((4, 4), np.uint8)], [np.zeros((4, 4, 3))]])
def test_bad_frames_leave_the_old_file_alone(tmp_path, frames):
    (path := tmp_path / "old.gif").write_text("old")
    with pytest.raises(gridfolk.InputError, match="frame"):
        save_gif(frames, path)
    assert path.read_text() == "old"


@pytest.mark.parametrize(("fps", "milliseconds"), [(15, 70), (26, 40), (35, 30), (100, 20)])
def test_a_gif_takes_the_nearest_delay(tmp_path, fps, milliseconds):
    save_gif([np.full((4, 4, 3), 40 * i, np.uint8) for i in range(3)], tmp_path / "x.gif", fps)
    with Image.open(tmp_path / "x.gif") as gif:
        assert gif.info["duration"] == milliseconds
