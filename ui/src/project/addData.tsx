/** Turning a file or pasted cells into a class and a data set. */

import { type ReactNode, useState } from "react";
import { backend, type ChosenFile } from "../api";
import type { Description } from "../api/generated";
import type { JsonObject } from "../api/json";
import { edit, useDocument } from "../store/document";
import { classOf, nameOf, newId, type Rules, typeOf } from "../store/rules";
import { query } from "../store/sync";
import { Choices, Dialog, DialogButtons, showDialog, showError, toast } from "../ui";
import { openRuleset, withRuleset } from "./rulesets";

export interface AddedData {
  /** The id of the data set. */
  id: string;
  name: string;
  class: string;
}

/** Makes further changes in the same undo step. */
export type UseData = (rules: Rules, added: AddedData) => void;

interface Answers {
  settings: JsonObject;
  copyIn: boolean;
}

const DATA_FILES = {
  name: "Data files",
  extensions: ["csv", "tsv", "txt", "json", "jsonl", "ndjson", "parquet", "xlsx", "gz", "zst"],
};

interface QuestionsProps extends Pick<Description, "questions" | "outside"> {
  name: string;
  close(answers: Answers | null): void;
}

function Questions({ name, questions, outside, close }: QuestionsProps): ReactNode {
  // Nothing is chosen for the user, because a wrong guess would misread the file in silence.
  const [chosen, setChosen] = useState<(number | undefined)[]>(questions.map(() => undefined));
  const [place, setPlace] = useState(0);
  const settings = questions.map((question, index) => question.choices[chosen[index] ?? -1]?.settings);
  return (
    <Dialog
      title={`Add ${name}`}
      onClose={() => close(null)}
      onSubmit={() => close({ settings: Object.assign({}, ...settings), copyIn: outside && place === 0 })}
      footer={<DialogButtons action="Add" disabled={chosen.includes(undefined)} onCancel={() => close(null)} />}
    >
      {questions.map((question, index) => (
        <Choices
          key={question.text}
          legend={question.text}
          labels={question.choices.map((choice) => choice.label)}
          chosen={chosen[index]}
          onChange={(choice) => setChosen(chosen.with(index, choice))}
        />
      ))}
      {outside && (
        <Choices
          legend="This file is outside the project."
          labels={["Copy it into the project", "Read it where it is"]}
          chosen={place}
          onChange={setPlace}
        />
      )}
    </Dialog>
  );
}

/** Whether a file outside the project should be copied in. Null for a cancel. */
export async function askToCopy(name: string): Promise<boolean | null> {
  const answers = await showDialog<Answers>((close) => <Questions name={name} questions={[]} outside close={close} />);
  return answers?.copyIn ?? null;
}

/** Within `UseData`: takes back the data set that was just made, and with `classesToo` all else. */
export function dropMade(rules: Rules, added: AddedData, classesToo: boolean): void {
  const made = Object.keys(rules).filter((id) => !(id in useDocument.getState().rules));
  for (const id of classesToo ? made : [added.id]) delete rules[id];
}

export function addDescribed({ rules: described, notes }: Description, use?: UseData): AddedData | null {
  const ruleset = openRuleset();
  const made = described.map((rule) => [newId(), withRuleset(ruleset, rule)] as const);
  const [id, dataSet] = made.find(([, rule]) => typeOf(rule) === "data_set") ?? [];
  if (id === undefined) return null;
  const added = { id, name: nameOf(dataSet), class: classOf(dataSet) };
  const done = edit(`Add ${added.name}`, (rules) => {
    Object.assign(rules, Object.fromEntries(made));
    use?.(rules, added);
  });
  if (done && notes.length > 0) toast(notes.join("\n"), "note");
  return done ? added : null;
}

/** A file that is not on this machine. */
export interface RemoteFile {
  name: string;
  describe(settings: JsonObject): Promise<Description>;
}

type Describe = (settings: JsonObject, copyIn?: boolean) => Promise<Description>;

async function describerOf(file: ChosenFile): Promise<Describe> {
  const path = await file.path();
  return (settings, copyIn = false) => query("describe_file", { path, copy_in: copyIn, settings });
}

async function describeFile(file: ChosenFile | RemoteFile): Promise<Description | null> {
  const describe: Describe = "describe" in file ? file.describe : await describerOf(file);
  let description = await describe({});
  let { questions, outside } = description;
  const settings: JsonObject = {};
  const asked = new Set<string>();
  let copyIn = false;
  // An answer, such as the sheet, can raise new questions.
  while (questions.length > 0 || outside) {
    const answers = await showDialog<Answers>((close) => (
      <Questions name={file.name} {...{ questions, outside, close }} />
    ));
    if (!answers) return null;
    Object.assign(settings, answers.settings);
    copyIn ||= answers.copyIn;
    if (questions.length > 0) description = await describe(settings);
    for (const question of questions) asked.add(question.text);
    questions = description.questions.filter((question) => !asked.has(question.text));
    outside = false;
  }
  return copyIn ? describe(settings, true) : description;
}

/** Adds the class and the data set of a file, which the user chooses unless it is given. Failures are shown. */
export async function addFile(use?: UseData, given?: ChosenFile | RemoteFile): Promise<AddedData | null> {
  try {
    const file = given ?? (await backend.chooseFile("Add a data file", DATA_FILES));
    const description = file && (await describeFile(file));
    return description && addDescribed(description, use);
  } catch (error) {
    showError(error);
    return null;
  }
}

export async function addCells(text: string, use?: UseData): Promise<AddedData | null> {
  const description = await query("describe_cells", { text, name: "Pasted" });
  if (!description.rules.some(({ records }) => Array.isArray(records) && records.length > 0)) {
    throw new Error("The pasted text holds no records. Copy the cells together with their row of headings.");
  }
  return addDescribed(description, use);
}
