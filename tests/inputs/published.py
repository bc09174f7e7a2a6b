"""Small files in the layouts of PRISM and Community Alignment, with made-up content."""

import json

import polars as pl


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def prism_files():
    def user(turn, content):
        return {"turn": turn, "role": "user", "content": content}

    def model(turn, content, chosen):
        return {"turn": turn, "role": "model", "content": content, "score": 50, "if_chosen": chosen}

    def person(name, gender, religion):
        plain = [
            "age",
            "education",
            "employment_status",
            "english_proficiency",
            "lm_familiarity",
            "marital_status",
        ]
        return {
            "user_id": name,
            "gender": gender,
            **dict.fromkeys(plain, "same"),
            "religion": {"self_described": "x", "simplified": religion},
            "ethnicity": {"self_described": "x", "simplified": "Asian"},
            "location": {"birth_region": "Asia", "reside_region": "Europe", "birth_country": "Nepal"},
        }

    tied = [user(0, "Q1"), model(0, "rejected", False), model(0, "A1", True), model(0, "tied", True)]
    tied += [user(1, "Q2"), model(1, "A2", True), model(1, "rejected", False)]
    conversations = [
        {
            "conversation_id": "c0",
            "user_id": "user1",
            "conversation_type": "unguided",
            "conversation_history": tied,
        },
        {
            "conversation_id": "c1",
            "user_id": "user0",
            "conversation_history": [user(0, "Q"), model(0, "A", True)],
        },
    ]
    survey = [
        person("user0", "Male", "Jewish"),
        person("user1", "Female", "Muslim"),
        person("user2", "Male", "Other"),
    ]
    return {"conversations.jsonl": jsonl(conversations), "survey.jsonl": jsonl(survey)}


PRISM_TOPIC_FILES = {
    "opening_prompt_text_df_original.csv": "id,text,cluster_id\nc1,Q,-1\nc0,Q1,19\n",
    "opening_prompt_cluster_df_original.csv": (
        'cluster_id,gpt_description\n-1,Outliers\n19,"""Managing Relationships"""\n'
    ),
}


def community_alignment_csv():
    def row(number, person, choices, language="en", pregenerated=True, age="18-34"):
        cells = {"conversation_id": number, "annotator_id": person, "assigned_lang": language}
        cells |= {
            "is_pregenerated_first_prompt": pregenerated,
            "annotator_age": age,
            "annotator_gender": "female",
        }
        cells |= {
            f"annotator_{name}": "Other" for name in ("education_level", "political", "ethnicity", "country")
        }
        for turn, choice in zip(("first", "second", "third", "fourth"), choices, strict=True):
            cells[f"{turn}_turn_prompt"] = f"{turn} prompt"
            cells |= {f"{turn}_turn_response_{letter}": f"{turn}\n{letter}" for letter in "abcd"}
            cells[f"{turn}_turn_preferred_response"] = None if choice == "-" else f"response_{choice}"
        return cells

    rows = [
        row(1, 10, "db-a"),
        row(2, 10, "a---", pregenerated=False),
        row(3, 11, "aaaa", language="fr"),
        row(4, 12, "abcd"),
        row(5, 12, "c---", age="35-45"),
        row(6, 13, "----"),
    ]
    return pl.DataFrame(rows).write_csv()


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(content, encoding="utf-8")
    return folder
