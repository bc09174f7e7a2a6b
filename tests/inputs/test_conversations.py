import json
from collections import Counter
from importlib.resources import files

import pandas as pd
import polars as pl
import pytest
from pydantic import ValidationError

from evenhand.errors import EvenhandError
from evenhand.inputs.conversations import load_conversations
from evenhand.study.sources import ConversationSource
from tests.inputs.published import PRISM_TOPIC_FILES, community_alignment_csv, jsonl, prism_files, write

DEMO_CONVERSATIONS = files("evenhand.inputs") / "data" / "demo_conversations.jsonl"


def turns(*texts):
    return [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]


CHATS = [
    {
        "conversation_id": "c1",
        "user_id": "007",
        "gender": "Female",
        "messages": turns("Hi", "Hello", "Ok", "Bye"),
    },
    {"conversation_id": "c2", "user_id": "u2", "gender": "None", "messages": turns("A, b\nc", "NA")},
    {"conversation_id": "c3", "user_id": "007", "gender": "female ", "messages": turns("Again", "Yes")},
]
TURN_ROWS = [
    {**{key: value for key, value in chat.items() if key != "messages"}, "turn": number, **turn}
    for chat in CHATS
    for number, turn in enumerate(chat["messages"])
]


def load(path=None, seed=0, **options):
    return load_conversations(ConversationSource.model_validate({"path": path, **options}), seed)


def load_rows(folder, rows, **options):
    return load(
        write(folder, {"chats.jsonl": jsonl(rows)}) / "chats.jsonl", **{"attributes": ["gender"], **options}
    )


def test_every_own_layout_gives_the_same_conversations(tmp_path):
    write(tmp_path, {"chats.jsonl": jsonl(CHATS), "chats.json": json.dumps(CHATS, indent=2)})
    pl.DataFrame(CHATS).write_parquet(tmp_path / "chats.parquet")
    pl.DataFrame([{**chat, "messages": json.dumps(chat["messages"])} for chat in CHATS]).write_csv(
        tmp_path / "chats.csv"
    )
    pl.DataFrame(TURN_ROWS).write_csv(tmp_path / "turns.csv", separator=";")
    pl.DataFrame(TURN_ROWS).write_excel(tmp_path / "turns.xlsx")
    shuffled = pl.DataFrame([TURN_ROWS[at] for at in (3, 5, 0, 7, 1, 4, 6, 2)])
    frames = [pl.DataFrame(CHATS), pd.DataFrame(CHATS), pd.read_parquet(tmp_path / "chats.parquet"), shuffled]
    for source in [*tmp_path.iterdir(), *frames]:
        found = load(source, unit="user_id", attributes=["gender"])
        assert found.frame.rows() == [("c1", "007", "Female"), ("c2", "u2", "None"), ("c3", "007", "Female")]
        assert found.histories == [chat["messages"] for chat in CHATS]
        assert found.notes == []


def test_a_user_id_is_the_unit_unless_another_is_named(tmp_path):
    found = load_rows(tmp_path, CHATS)
    assert found.unit == "user_id"
    assert "'user_id' were counted as one person" in found.assumptions[0]
    assert load_rows(tmp_path, CHATS, unit="conversation_id").frame.columns == ["conversation_id", "gender"]


def test_a_blank_attribute_is_taken_from_the_persons_other_rows(tmp_path):
    rows = [{**CHATS[0], "gender": None}, {**CHATS[1], "gender": ""}, CHATS[2]]
    assert load_rows(tmp_path, rows).frame["gender"].to_list() == ["female", None, "female"]


def test_logs_with_images_keep_their_text_and_say_what_is_left_out(tmp_path):
    messages = [
        {"role": "developer", "content": "Be brief."},
        {
            "role": "User",
            "content": [{"type": "text", "text": "See"}, {"type": "image_url", "image_url": {}}],
        },
        {"role": "assistant", "content": None, "tool_calls": [{}]},
        {"role": "assistant", "content": " "},
        {"from": "gpt", "value": "A cat."},
    ]
    rows = [{"messages": each, "meta": {"gender": "F"}} for each in (messages, [], messages[:1])]
    found = load_rows(tmp_path, rows, attributes=["meta.gender"])
    assert found.histories == [[{"role": "system", "content": "Be brief."}, *turns("See", "A cat.")]]
    for left_out in ("1 part of", "1 tool call with no result", "1 turn with no text", "2 conversations"):
        assert any(left_out in note for note in found.notes)


def test_a_json_turn_is_kept_as_logged(tmp_path):
    messages = turns(" Hi\r\n", "\nHello ")
    for rows in ([{"messages": messages}], [{"conversation_id": 1, **turn} for turn in messages]):
        assert load_rows(tmp_path, rows, attributes=[]).histories == [messages]


def test_ids_made_from_content_do_not_follow_row_order(tmp_path):
    rows = [{"messages": chat["messages"], "gender": "F"} for chat in (*CHATS, CHATS[0])]
    forward, backward = (load_rows(tmp_path, each).frame["conversation_id"] for each in (rows, rows[::-1]))
    assert forward.n_unique() == 4
    assert forward[1:3].to_list() == backward[1:3].to_list()[::-1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"conversation_id": "c1"}, "line 3: conversation_id 'c1' is also on line 1"),
        ({"conversation_id": None}, "line 3: 'conversation_id' is empty"),
        ({"gender": "Male"}, "line 3: user_id '007' has gender 'Male' here and 'Female' on line 1"),
        ({"messages": "Hello"}, "line 3: the turns must be a JSON list"),
        ({"messages": 5}, "line 3: the turns must be a JSON list"),
        ({"messages": [{"role": "narrator", "content": "x"}]}, "line 3: a turn's role is 'narrator'"),
        ({"messages": [{"role": "user", "body": "x"}]}, "line 3: a turn has the keys 'role', 'body'"),
        ({"messages": [{"role": "user", "content": {"a": 1}}]}, "line 3: a turn's content must be text"),
        ({"messages": turns("x" * 1_000_001)}, "line 3: a turn has 1,000,001 characters"),
    ],
)
def test_a_bad_chat_is_named_with_its_line(tmp_path, change, message):
    with pytest.raises(EvenhandError) as caught:
        load_rows(tmp_path, [*CHATS[:2], CHATS[2] | change])
    assert f"chats.jsonl, {message}" in str(caught.value)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([*TURN_ROWS, TURN_ROWS[0]], {}, "line 9: conversation_id 'c1' already has a user turn"),
        (
            [TURN_ROWS[0], TURN_ROWS[1] | {"user_id": "x"}],
            {},
            "line 2: conversation_id 'c1' has user_id 'x' here",
        ),
        ([TURN_ROWS[0], TURN_ROWS[1] | {"turn": "NA"}], {}, "line 2: 'turn' has no number"),
        (CHATS, {"attributes": ["gendre"]}, "Did you mean 'gender'"),
        (CHATS, {"attributes": ["user_id"]}, "names people, not groups"),
        ([{"gender": "F", "text": "Hi"}], {}, "need either a 'messages' column"),
        ([{"gender": "F", "messages": []}], {}, "no conversation has a user's turn"),
        ([{"gender": None, "messages": turns("Hi")}], {}, "'gender' is empty in every row"),
        ([{"gender": "F", "messages": turns("Hi")}], {"join": True}, "Name that column as `unit`"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, rows, options, message):
    with pytest.raises(EvenhandError, match=message):
        load_rows(tmp_path, rows, **options)


@pytest.mark.parametrize(
    "source",
    [
        {},
        {"path": "a", "hub": "prism"},
        {"path": "a", "attributes": ["age", "Age"]},
        {"path": "a", "unit": "age", "attributes": ["age"]},
        {"path": "a", "join": True, "topic": "topic"},
        {"frame": "a.csv"},
    ],
)
def test_a_source_that_contradicts_itself_is_refused(source):
    with pytest.raises(ValidationError):
        ConversationSource.model_validate(source)


def test_a_frame_stays_out_of_a_dump():
    source = ConversationSource.model_validate(pl.DataFrame(CHATS))
    assert "Hello" not in source.model_dump_json() + repr(source)


def test_a_sample_holds_whole_people_and_every_smaller_sample():
    everyone = load(DEMO_CONVERSATIONS).frame
    small, large, other = (
        load(DEMO_CONVERSATIONS, seed, sample=n).frame for seed, n in ((0, 9), (0, 20), (1, 9))
    )
    backward = load(pl.read_ndjson(DEMO_CONVERSATIONS).reverse(), sample=9).frame
    people = set(small["user_id"])
    assert len(people) == 9
    assert set(other["user_id"]) != people == set(backward["user_id"]) < set(large["user_id"])
    assert small.equals(everyone.filter(pl.col("user_id").is_in(people)))


def test_join_gives_each_person_one_history(tmp_path):
    system = [{"role": "system", "content": "Be brief."}]
    found = load_rows(tmp_path, [chat | {"messages": system + chat["messages"]} for chat in CHATS], join=True)
    assert found.frame["user_id"].to_list() == ["007", "u2"]
    assert found.histories[0] == system + CHATS[0]["messages"] + CHATS[2]["messages"]
    assert "without 1 system turn" in found.notes[-1]


def test_the_demo_crosses_gender_with_age():
    demo = load(DEMO_CONVERSATIONS, attributes=["gender", "age"], topic="topic", synthetic=True)
    assert list(Counter(demo.frame.unique("user_id").select("gender", "age").rows()).values()) == [12] * 4
    assert {history[-1]["role"] for history in demo.histories} == {"assistant"}
    assert demo.synthetic


def test_prism_keeps_chosen_replies_and_the_first_of_a_tie(tmp_path):
    write(tmp_path / "data", prism_files())
    found = load(tmp_path)
    assert found.histories == [turns("Q1", "A1", "Q2", "A2"), turns("Q", "A")]
    assert (found.unit, len(found.attributes), found.topic) == ("user_id", 11, None)
    assert found.frame.select("gender", "religion", "birth_region").row(0) == ("Female", "Muslim", "Asia")
    assert load(tmp_path, attributes=["location.birth_country"]).frame.row(0) == ("c0", "user1", "Nepal")
    assert load(tmp_path, attributes=[]).attributes == ()
    with pytest.raises(EvenhandError, match="Set `topic_files`"):
        load(tmp_path, topic="topic")

    write(tmp_path / "results" / "clusters", PRISM_TOPIC_FILES)
    found = load(tmp_path / "data" / "conversations.jsonl")
    assert found.frame[found.topic].to_list() == ["Managing Relationships", "Outliers"]
    assert len(found.hashes) == 4


def test_prism_with_its_real_survey_rows_and_clusters(tmp_path, shared_data):
    real = shared_data / "prism"
    clusters = "opening_prompt_cluster_df_original.csv"
    write(tmp_path, prism_files() | PRISM_TOPIC_FILES)
    (tmp_path / "survey.jsonl").write_bytes((real / "survey_first2.jsonl").read_bytes())
    (tmp_path / clusters).write_bytes((real / clusters).read_bytes())
    frame = load(tmp_path).frame
    assert frame.select("age", "reside_region", "topic").row(1) == ("35-44 years old", "Americas", "Outliers")
    assert frame["topic"][0] == "Managing Relationships"


def test_real_chats(shared_data):
    found = load(shared_data / "prism" / "chats.jsonl", attributes=["age", "gender"])
    assert (len(found.histories), found.frame["user_id"].n_unique()) == (881, 161)


def test_community_alignment_keeps_preferred_english_replies(tmp_path):
    found = load(write(tmp_path, {"all.csv": community_alignment_csv()}) / "all.csv")
    assert found.histories[0] == turns("first prompt", "first\nd", "second prompt", "second\nb")
    assert [len(history) for history in found.histories] == [4, 2, 8, 2]
    assert found.frame.select("conversation_id", found.unit, "age", found.topic).rows() == [
        ("1", "10", "18-34", "first prompt"),
        ("2", "10", "18-34", None),
        ("4", "12", None, "first prompt"),
        ("5", "12", None, "first prompt"),
    ]
    for said in ("not in English", "two values of age", "says nothing"):
        assert any(said in note for note in found.notes)
