// Generated from crates/app/src/api. To renew it: UPDATE=1 cargo test -p flowloom-app

import type { Json, JsonObject } from "./json";

export type AdaptiveMethod = "boosting" | "bayes";

/**
 * The result of checking one rule.
 */
export type Analysis = { diagnostics: Array<Diagnostic>, shapes: Array<ShapeView>,
/**
 * For a data flow.
 */
run_kind: RunKind | null,
/**
 * For a data flow: what its runs promise after a stop or a crash.
 */
guarantee: string | null, };

export type ApiError = { message: string,
/**
 * What the user would have to allow, with `trust`, before trying again.
 */
untrusted: Array<string> | null, };

export type AucPoint = { evidence: number,
/**
 * Microseconds since 1970.
 */
time: number,
/**
 * Of the responses since the point before.
 */
auc: number,
/**
 * Of all responses up to here.
 */
overall: number, };

/**
 * Whom a strategy decides for. Without either, they are its samples, or else what its first flow feeds it.
 */
export type Audience = {
/**
 * All the records of the data set, or the report, with this name.
 */
data_set?: string,
/**
 * The records that reach the strategy in the flow with this name.
 */
flow?: string, };

export type Bar = {
/**
 * The least and the most of the values in it. An empty part of a histogram has none.
 */
from: string | null, to: string | null, count: number, };

export type Bench = {
/**
 * Where the events came from, in words.
 */
origin: string, schema: RecordView, emitted_schema: RecordView,
/**
 * In order of arrival.
 */
events: Array<BenchEvent>,
/**
 * In the order of their first events.
 */
keys: Array<Timeline>, counts: Array<CountsView>,
/**
 * False when so many events were emitted that the rest is left out.
 */
complete: boolean, };

export type BenchEvent = {
/**
 * The text of a JSON object.
 */
record: string,
/**
 * An event without a key, or one that could not be read, is on no timeline.
 */
key: string | null, time: number | null,
/**
 * Whether it was emitted, by itself or as the last event of a window.
 */
emitted: boolean,
/**
 * Where each of its paths ended, other than at Emit, in the order of the shapes.
 */
stops: Array<Stop>, };

/**
 * Without `events` or a `data_set`, the strategy's samples are taken, or else what a flow feeds it.
 */
export type BenchRequest = {
/**
 * Each is the text of a JSON object.
 */
events?: Array<string>, data_set?: string,
/**
 * How many events to take from a data set or a flow: 200 unless it is set.
 */
limit?: number,
/**
 * A data set's name for each lookup. Others get what the strategy's flow binds them to.
 */
static_data?: { [key in string]: string },
/**
 * Leaves the windows as a real-time run would, where the end of a batch closes them.
 */
keep_open?: boolean, };

export type BenchWindow = { shape: string,
/**
 * Only a time window has these. A sliding one includes its end, and others their start.
 */
start: number | null, end: number | null, members: Array<number>, open: boolean,
/**
 * One for each aggregate below it that did not fail.
 */
results: Array<WindowResult>, };

export type BinReport = { label: string, positives: number, negatives: number,
/**
 * The log odds that the bin adds in the `bayes` method.
 */
contribution: number, };

/**
 * About a tenth of the responses, by the propensity that they had before they were learned.
 */
export type CalibrationPoint = { predicted: number, observed: number, responses: number, };

export type CallView = {
/**
 * Rises with each call, from when the project was opened.
 */
number: number, route: Route, rule: string, rule_id: string | null, at: string, status: number, millis: number,
/**
 * A long request or reply is cut short.
 */
request: string, reply: string,
/**
 * An earlier version answered, because the saved one has errors.
 */
outdated: boolean, };

export type Change = { name: string,
/**
 * There is none for a property that the shape adds.
 */
before: string | null, after: string, };

export type ChangeKind = "added" | "replaced" | "unchanged";

/**
 * Values are given as a cell shows them, with every digit.
 */
export type ColumnProfile = { name: string,
/**
 * For a list, the empty ones.
 */
nulls: number,
/**
 * Null is not one of them.
 */
distinct: number, least: string | null, most: string | null,
/**
 * Whether the bars are equal parts of the range. Otherwise they are the commonest values.
 */
is_histogram: boolean, bars: Array<Bar>, };

export type Comparison = {
/**
 * The flow or the strategy that was run.
 */
rule: string,
/**
 * How many records the source gave.
 */
read: number,
/**
 * Each destination, or a strategy's results.
 */
outlets: Array<OutletComparison>, failed: OutletComparison,
/**
 * For a strategy.
 */
winners: Winners | null,
/**
 * The shapes whose calls were left out.
 */
not_called: Array<string>, };

export type Completion = { label: string, insert: string, kind: CompletionKind,
/**
 * A type or a signature.
 */
detail: string, help: string, };

export type CompletionKind = "property" | "function" | "keyword" | "rule";

/**
 * An item's `insert` replaces the characters from `from` up to `to`.
 */
export type Completions = { from: number, to: number, items: Array<Completion>, };

export type Concern = { rule_id: string, rule: string, shape: string | null, kind: ConcernKind, message: string, };

export type ConcernKind = "match" | "outside" | "doubt" | "marker";

export type ConditionOperator = "==" | "!=" | "<" | "<=" | ">" | ">=" | "in" | "not_in" | "contains" | "starts_with" | "ends_with" | "matches" | "is_empty" | "is_not_empty" | "is_true" | "is_false";

/**
 * `left` and `right` are expression text. `right` is empty when the operator has no use for it.
 */
export type ConditionRow = { left: string, operator: ConditionOperator, right: string, };

export type ConditionRows = {
/**
 * Whether all rows must hold, or any one.
 */
all: boolean, rows: Array<ConditionRow>, };

export type Confusion = { meant: string, taken_for: string, count: number, example: string, };

export type ConnectionDiff = {
/**
 * A shape's id, or `id.output`.
 */
from: string, to: string, mark: DiffMark, };

export type ConnectionTest = {
/**
 * What answered.
 */
about: string,
/**
 * What the system calls the things in `names`.
 */
noun: string, names: Array<string>,
/**
 * Whether the data set's own table, topic, stream or index is there.
 */
found: boolean,
/**
 * Its class and its keys, where it has a schema or any records.
 */
description: Description | null, };

/**
 * One model of an adaptive model rule.
 */
export type ContextReport = { issue: string | null, group: string | null, name: string | null, channel: string | null, direction: string | null,
/**
 * The share of positives in its evidence, once it has any.
 */
success_rate: number | null, report: ModelReport, };

export type CountsView = { shape: string, input: number, output: number, failed: number, busy_seconds: number,
/**
 * Further outputs (`otherwise`, `unmatched`) and tallies (`matched_none`, `matched_several`, `skipped`).
 */
others: Record<string, number>, };

/**
 * What a strategy did with each offer, for one customer.
 */
export type Decision = { subject: string | null,
/**
 * Those that were made come first, in their order.
 */
offers: Array<Offer>, };

export type DeletedRule = { id: string, rule_type: string, name: string, };

/**
 * Rules made for a file or for pasted cells. They are not stored yet.
 */
export type Description = {
/**
 * The class, any classes that it embeds, and last the data set.
 */
rules: Array<JsonObject>,
/**
 * What is ambiguous. Describe the file again with the settings of a choice.
 */
questions: Array<{ text: string, choices: Array<{ label: string, settings: JsonObject }> }>, notes: Array<string>,
/**
 * Whether the data set reads a file outside the project.
 */
outside: boolean, };

export type Diagnostic = { severity: Severity, code: string, rule: string, rule_id: string, shape: string | null,
/**
 * A JSON Pointer without its leading slash, from the shape or, without one, from the rule: `set/.Net`.
 */
field: string | null,
/**
 * Start and end in the field's text, counted in characters.
 */
span: [number, number] | null, message: string, fix: Fix | null, };

export type DiffMark = "added" | "removed" | "changed";

export type Draft = { id: string,
/**
 * Null deletes the rule until it is saved.
 */
rule: JsonObject | null, };

/**
 * Each `field` is relative to the same place as the diagnostic's own.
 */
export type Edit = { "op": "set", field: string, value: Json, } | { "op": "remove", field: string, } | { "op": "rename_key", field: string, to: string, } | { "op": "add_properties", class_id: string, properties: Array<[string, string]>, } | { "op": "migrate" };

export type Emitted = {
/**
 * The event that it was made of.
 */
event: number, time: number,
/**
 * The text of a JSON object.
 */
record: string, };

/**
 * Its place is in characters from 0, and `end` is exclusive.
 */
export type Entity = { kind: string, value: string, start: number, end: number, };

export type Example = { name: string, title: string, description: string, };

export type Explanation = { schema: RecordView,
/**
 * In the order of the source.
 */
stories: Array<Story>,
/**
 * Whether more records match than the limit.
 */
more: boolean, cancelled: boolean, };

/**
 * What one predictor adds to a score, or to the log odds of a propensity.
 */
export type Factor = {
/**
 * Such as `Age (36) is in [18..65)`.
 */
text: string, effect: number, };

export type FailureCheck = { shift: Shift, shape: string, message: string, };

export type FailureView = { shape: string, message: string,
/**
 * The text of a JSON object.
 */
record: string,
/**
 * In a preview: its row in its source, from 0, where Why? can follow it.
 */
row?: number, };

export type Family = "data" | "route" | "change" | "combine" | "group" | "call" | "decide";

export type Fate = "passed" | "retried" | "returned" | "delivered" | "used" | "waiting" | "dropped" | "failed";

export type Feeders = {
/**
 * The ids of the flows that use the rule.
 */
flows: Array<string>,
/**
 * There is none for a strategy that has samples.
 */
chosen: string | null, };

/**
 * Why a file and its rules were left as they are.
 */
export type FileProblem = {
/**
 * Within the folder.
 */
file: string, message: string, conflicts: Array<MergeConflict>,
/**
 * Whether a merge left the conflicts in the file. Otherwise ours is the project and theirs is the folder.
 */
from_merge: boolean, };

export type Fix = { label: string, edit: Edit, };

export type FolderState = { folder: string,
/**
 * It goes up whenever the saved rules change.
 */
change: number, report: SyncReport,
/**
 * Why nothing could be synced.
 */
refusal: string | null, };

export type FunctionHelp = { name: string, signature: string, description: string, example: string, };

export type Funnel = {
/**
 * Those that were decided for. Failed ones are in no other count than `failed`.
 */
customers: number, without_offer: number, failed: number,
/**
 * In the order in which they run.
 */
shapes: Array<FunnelShape>,
/**
 * Those that come first most often, first.
 */
offers: Array<FunnelOffer>,
/**
 * The first of the customers without an offer.
 */
left_out: Table,
/**
 * The first of the failed records.
 */
failures: Array<FailureView>,
/**
 * False when it was cancelled.
 */
complete: boolean, };

export type FunnelOffer = { group: string | null, name: string | null,
/**
 * How often it is a customer's first result, and how often it is among the results.
 */
first: number, made: number, };

export type FunnelShape = { shape: string,
/**
 * The offers that entered it, and that left it by its main output.
 */
input: number, output: number,
/**
 * The customers with an offer in that output.
 */
customers: number, };

export type Inbox = { schema: RecordView,
/**
 * The case type's stages, and after them any that only older cases are in.
 */
stages: Array<StageCount>,
/**
 * The name of the stage in which a case is resolved.
 */
resolved: string,
/**
 * How many cases pass the filter.
 */
matching: number,
/**
 * The newest of them first, each as the text of a JSON object.
 */
cases: Array<string>, };

/**
 * What the pickers of one shape, or of a rule without shapes, can offer.
 */
export type Inspection = { input: RecordView | null, secondary: RecordView | null, output: RecordView | null,
/**
 * What each expression and property field can read, by its pointer. An assignment's target is described
 * under the pointer of the whole `set`, and a list of steps under the list's.
 */
scopes: { [key in string]: ScopeView },
/**
 * The parameters of the rule that the shape or a step calls, by the pointer of the `parameters` setting.
 */
arguments: { [key in string]: Array<PropertyView> },
/**
 * The type of each expression that cells test, by its pointer, where it is known.
 */
tested: { [key in string]: string },
/**
 * The lowest and the highest score that a scorecard's points can give.
 */
score_range: [number, number] | null, };

/**
 * How a model does on examples that it was not taught.
 */
export type IntentAccuracy = { examples: number, intents: number, held_out: number, right: number,
/**
 * The most frequent first.
 */
confusions: Array<Confusion>, };

export type KeptSide = "ours" | "theirs" | "both";

/**
 * A topic's keyword in a text. Its place is in characters.
 */
export type KeywordMark = { topic: string, rules_out: boolean, start: number, end: number, };

export type KindView = { kind: string, label: string, description: string,
/**
 * A Lucide icon's name.
 */
icon: string, schema: Json,
/**
 * The settings of a new one.
 */
starter: Json, };

export type Leaving = {
/**
 * Empty for the main output.
 */
output: string,
/**
 * An offer has none.
 */
record: string | null, changes: Array<Change>, };

/**
 * Slow work that comes before the first record.
 */
export type Loading = { what: string, fraction: number, };

export type LookupView = {
/**
 * Its id in the strategy.
 */
shape: string,
/**
 * The class of its static records. It is empty until one is chosen.
 */
class: string, };

export type MergeConflict = { rule: string,
/**
 * Empty when it is about the whole rule.
 */
place: string,
/**
 * Null for a side that does not have it.
 */
ours: string | null, theirs: string | null,
/**
 * Whether both sides put new items at one place in a list.
 */
can_keep_both: boolean, };

export type Migration = { changes: Array<string>, };

/**
 * What the PMML file of a predictive model takes and gives.
 */
export type ModelFile = { fields: Array<PropertyView>,
/**
 * The class whose probability is the propensity. Null for a model that gives a score.
 */
positive: string | null, };

export type ModelReport = { method: AdaptiveMethod, positives: number, negatives: number,
/**
 * How often each outcome came that teaches nothing.
 */
other_outcomes: { [key in string]: number },
/**
 * The AUC of all responses, each scored before it was learned.
 */
performance: number,
/**
 * The evidence at the last refit, which `predictors` describes.
 */
fitted_evidence: number, auc_over_time: Array<AucPoint>, calibration: Array<CalibrationPoint>,
/**
 * The most important first.
 */
predictors: Array<PredictorReport>, };

/**
 * A setting that was stored with a placeholder where the user had typed a secret.
 */
export type MovedSecret = { id: string,
/**
 * The setting's pointer from the top of the rule.
 */
field: string,
/**
 * The setting as it was stored.
 */
text: string, name: string, state: SecretState, };

/**
 * What to find or rename.
 */
export type NameSubject = { "kind": "rule", id: string, } | { "kind": "property", id: string, shape: string | null, path: string, } | { "kind": "key", id: string, shape: string | null, field: string, };

export type NameUse = { rule_id: string, rule: string, shape: string | null, field: string | null, kind: UseKind,
/**
 * The field's text, or its key.
 */
text: string,
/**
 * The same after a rename.
 */
renamed: string | null, };

export type NameUses = { name: string,
/**
 * Such as "the property Age of Customer".
 */
what: string, uses: Array<NameUse>,
/**
 * Places where an error hides whether they use it.
 */
doubts: Array<Concern>, };

export type Offer = { name: string | null, group: string | null,
/**
 * Its Rank or, without one, its place among the results. An offer that was not made has none.
 */
rank: number | null, priority: number | null, steps: Array<Step>, };

export type OfferMove = { from: string | null, to: string | null, customers: number, };

export type OfferWins = {
/**
 * Null stands for no offer.
 */
offer: string | null, before: number, after: number, };

export type OutletComparison = { shape: string,
/**
 * The properties of both sides.
 */
schema: RecordView,
/**
 * The properties by which a record is found on the other side. Without any, it is its row in the source.
 */
keys: Array<string>, same: number, changed: number, added: number, removed: number,
/**
 * In how many records each property has changed, the most first.
 */
properties: Array<[string, number]>,
/**
 * The first that were changed, added and removed.
 */
records: Array<RecordPair>, };

/**
 * Everything that can be created, each with the JSON Schema of its settings.
 */
export type Palette = { shapes: Array<ShapeKindView>, data_sets: Array<KindView>, rule_types: Array<KindView>,
/**
 * The settings that every rule has.
 */
header: Json, };

export type PredictorReport = { name: string, active: boolean,
/**
 * Its share of the trees' gain, or of the active predictors' AUC above 0.5. The shares total 1.
 */
importance: number,
/**
 * Of this predictor alone.
 */
auc: number, bins: Array<BinReport>, };

export type Preview = {
/**
 * What leaves the main output, reaches a destination, or is in a data set.
 */
output: Table,
/**
 * The records that entered the shape and became those of `output`.
 */
input: Table | null,
/**
 * In a decision strategy: the customers of the results that are shown.
 */
customers?: Table, other_outputs: { [key in string]: Table },
/**
 * The properties that the shape added or may have changed.
 */
changed: Array<string>, failed: Array<FailureView>,
/**
 * For the records that were read, which may be more than those shown.
 */
counts: Array<CountsView>,
/**
 * Whether `output` has all that there is.
 */
complete: boolean,
/**
 * Whether it was cancelled before it had its records.
 */
cancelled: boolean, };

export type PreviewProgress = { fraction: number | null, read: number,
/**
 * The latest records of a preview that follows a stream.
 */
latest: Preview | null, loading: Loading | null, };

export type Profile = {
/**
 * How many records it covers.
 */
records: number,
/**
 * Whether there are no more.
 */
complete: boolean, columns: Array<ColumnProfile>, };

export type Project = { path: string, name: string,
/**
 * The target whose rules these are, and all that the project has.
 */
target: string, targets: Array<string>, rules: Array<RuleEntry>,
/**
 * Open tabs, pane sizes and viewports, as the designer last put them.
 */
workspace: Json | null, };

export type Promotion = { changes: Array<RuleChange>, warnings: Array<string>,
/**
 * The tests that go along. Each has just passed.
 */
tests_passed: number,
/**
 * Stands for the rules on both sides, so that a confirmation is of what was shown.
 */
fingerprint: string, };

export type PropertyView = { name: string,
/**
 * As an expression spells this step: `.Age` or ``.`Unit price` ``.
 */
reference: string,
/**
 * As a class spells it: `decimal(2)`, `list(Account)`.
 */
type: string,
/**
 * The properties of a page, or of a list's pages.
 */
children: Array<PropertyView>, };

/**
 * Which records to follow. Without a row, a condition or a text, they are the first ones.
 */
export type Question = {
/**
 * The shape in whose preview `row` was seen. It tells which source is meant.
 */
shape?: string,
/**
 * The record's row in its source, from 0.
 */
row?: number, condition?: string,
/**
 * Text that one of the record's values is or, failing that, contains, in any letter case.
 */
text?: string, limit?: number,
/**
 * For a strategy.
 */
audience?: Audience, };

export type Reading = { language: string | null, sentiment: string, sentiment_score: number, topics: Array<TopicFound>, intent: string | null, intent_confidence: number | null, entities: Array<Entity>, };

/**
 * One record on both sides, each as the text of a JSON object.
 */
export type RecordPair = { shift: Shift, before: string | null, after: string | null,
/**
 * The properties that differ.
 */
changed: Array<string>, };

export type RecordView = { class: string | null, properties: Array<PropertyView>, };

export type RecordedTest = {
/**
 * It has no name yet, and is not stored.
 */
rule: JsonObject,
/**
 * The id of the rule that it tests. A rule that needs a calling strategy is tested through that one.
 */
subject: string, shape: string | null,
/**
 * Where it differs from the preview.
 */
notes: Array<string>, };

export type RenamedRule = { id: string, rule: JsonObject, };

/**
 * What a rename would do. Nothing is changed yet.
 */
export type Renaming = { name: string, what: string,
/**
 * Why it can't be done. There are no `rules` then.
 */
refusal: string | null, rules: Array<RenamedRule>, changes: Array<NameUse>,
/**
 * What stays attached, and how.
 */
kept: Array<string>, concerns: Array<Concern>,
/**
 * The namesakes that are matched with it, which can be renamed along with it.
 */
matched: Array<string>, };

export type Reply<T> = { "ok": T } | { "error": ApiError };

export type RevisionView = { number: number,
/**
 * Projects store "draft" where the designer says "unsaved edits".
 */
reason: string, created: string, is_saved: boolean, };

export type Route = "rules" | "streams";

export type RuleChange = { rule_type: string, name: string, kind: ChangeKind,
/**
 * For a rule that is replaced: the settings and shapes that differ.
 */
differences: Array<string>, };

export type RuleDiff = {
/**
 * Such as `data flow Adults`.
 */
rule: string, mark: DiffMark,
/**
 * Those outside the shapes.
 */
settings: Array<SettingDiff>, shapes: Array<ShapeDiff>, connections: Array<ConnectionDiff>, };

export type RuleEntry = { id: string,
/**
 * Null for a rule that was never saved.
 */
saved: JsonObject | null, draft: JsonObject | null,
/**
 * Deleted in the designer, but not saved.
 */
deleted: boolean, };

export type RuleOverview = { id: string, errors: number, warnings: number, locked: boolean,
/**
 * The id of the rule that resolution picks in place of this one.
 */
overridden_by: string | null, };

export type RuleState = { rule: JsonObject,
/**
 * Among the rules of its own time.
 */
analysis: Analysis, };

export type Run = { id: number, flow: string, rule_id: string, kind: RunKind, status: RunStatus,
/**
 * It is running, but still gets ready, as by copying a remote table. It may yet be refused.
 */
starting: boolean, started: string, ended: string | null,
/**
 * The time spent running, without the pauses before it was continued.
 */
seconds: number, fraction: number | null, loading: Loading | null, read: number, failed: number,
/**
 * While it runs: how many records it has read in about the last second.
 */
per_second: number | null,
/**
 * While a real-time run runs: how many records have arrived and are not read yet.
 */
lag: number | null, counts: Array<CountsView>, error: string | null,
/**
 * What continuing this flow promises, in a sentence.
 */
guarantee: string,
/**
 * The run whose failed records this one sends on.
 */
reprocesses: number | null,
/**
 * The files that it has published and the data sets that it has saved to.
 */
written: Array<string>,
/**
 * The latest lines that its activities have logged.
 */
log: Array<string>, can_continue: boolean, can_reprocess: boolean, };

export type RunKind = "batch" | "real_time" | "single_case";

export type RunStatus = "running" | "completed" | "completed_with_failures" | "stopped" | "failed" | "killed";

export type ScopeView = { record: RecordView, primary: RecordView | null, secondary: RecordView | null, decision: RecordView | null, parameters: Array<PropertyView>,
/**
 * For a `set`: the record that its targets belong to.
 */
target: RecordView | null,
/**
 * Whether its expressions total the records of a group or a window.
 */
aggregates: boolean, };

export type SecretState = "keyring" | "environment" | "memory" | "missing";

/**
 * The state of the Serve switch.
 */
export type Serving = { on: boolean,
/**
 * Under `flowloom serve` it is always on.
 */
fixed: boolean, address: string | null,
/**
 * While it is on, null means that the token is the one in FLOWLOOM_TOKEN.
 */
token: string | null,
/**
 * The client that is served, if that is another project than the open one.
 */
other_project: string | null, client: string, target: string, };

export type SettingDiff = {
/**
 * Such as `step 2 › set › .Net`.
 */
place: string, mark: DiffMark, before: string | null, after: string | null, };

export type Severity = "error" | "warning";

export type ShapeDiff = { id: string, mark: DiffMark, settings: Array<SettingDiff>, };

export type ShapeKindView = { family: Family,
/**
 * The rule types whose graphs may hold it.
 */
graphs: Array<string>, takes_input: boolean,
/**
 * Whether it has a main output.
 */
gives_output: boolean,
/**
 * Further outputs that it can have, read as `id.name`.
 */
other_outputs: Array<string>,
/**
 * The settings that name a shape whose records it reads on the side. In these patterns `*` stands for every
 * entry of a list or an object, and a final `#` for every key of an object.
 */
side_inputs: Array<string>, kind: string, label: string, description: string,
/**
 * A Lucide icon's name.
 */
icon: string, schema: Json,
/**
 * The settings of a new one.
 */
starter: Json, };

export type ShapeView = { id: string,
/**
 * Its settings in one line.
 */
summary: string,
/**
 * The further outputs that it has with its present settings.
 */
other_outputs: Array<string>,
/**
 * The id of the rule that Open rule goes to.
 */
opens: string | null,
/**
 * Whether it only feeds another shape's side input.
 */
secondary: boolean,
/**
 * What its main output is called, where that needs saying.
 */
output_label: string | null,
/**
 * For a retry: the shapes that it can send records back to, the nearest first.
 */
targets: Array<string>,
/**
 * For a call of a rule: the callee's URL, which starts at its path when it is on the same server.
 */
address: string | null,
/**
 * For a shape that uses an event strategy: the lookups in it, each of which needs an entry in `static_data`.
 */
lookups: Array<LookupView>, };

export type Shift = "same" | "changed" | "added" | "removed";

export type StageCount = { name: string,
/**
 * Of the cases that have the words.
 */
count: number, };

export type Startup = { project: Project | null,
/**
 * Project folders, the latest first.
 */
recent: Array<string>, examples: Array<Example>, desktop: boolean, };

/**
 * One record, or one offer, at one shape.
 */
export type Step = { rule_id: string, rule: string,
/**
 * Empty for a strategy as a whole, when it is asked about by itself.
 */
shape: string, kind: string,
/**
 * How many calls deep the rule is.
 */
depth: number,
/**
 * Where one of several paths starts: its number from 1, and how many there are.
 */
fork: [number, number] | null, outcome: Fate, reasons: Array<string>,
/**
 * The largest first.
 */
factors: Array<Factor>,
/**
 * The record as it entered. An offer has none.
 */
record: string | null,
/**
 * The first of the records that it left as.
 */
outputs: Array<Leaving>, output_count: number, decision: Decision | null,
/**
 * At an event strategy: the events with the same key that came just before and after it.
 */
neighbours: Table | null, };

export type Stop = { shape: string, reason: StopReason, why: string,
/**
 * The event that `why` speaks of.
 */
other: number | null, };

export type StopReason = "filtered" | "late" | "silenced" | "no_partner" | "waiting" | "cancelled" | "failed" | "counted" | "used";

/**
 * What became of one record.
 */
export type Story = { row: number, record: string,
/**
 * Each path to its end, and then the next. What happens inside a shape follows that shape.
 */
steps: Array<Step>,
/**
 * The steps that decided where each path ended.
 */
ends: Array<number>,
/**
 * Whether it became so many records that only the first are followed.
 */
shortened: boolean, };

export type SyncReport = {
/**
 * The rules that the folder added, changed or deleted.
 */
brought_in: Array<string>,
/**
 * The rules whose files were written or removed.
 */
written: Array<string>, problems: Array<FileProblem>, };

/**
 * Records for a grid.
 */
export type Table = { schema: RecordView,
/**
 * Each is the text of a JSON object, so that no digit is lost on the way.
 */
records: Array<string>,
/**
 * Each record's row in its source, from 0, which pairs a shape's input with its output.
 */
rows: number[], };

export type TargetParameter = { name: string,
/**
 * Those of the first rule that declares it.
 */
type: string | null, default: string | null,
/**
 * What the target puts in place of the defaults.
 */
value: string | null, rules: Array<string>, };

/**
 * It never holds the value.
 */
export type TargetSecret = { name: string, state: SecretState, variable: string, rules: Array<string>, };

export type TargetSettings = { parameters: Array<TargetParameter>, secrets: Array<TargetSecret>, };

export type TestOutcome = { id: string, name: string,
/**
 * The id of the rule that it tests.
 */
subject: string | null, shape: string | null, status: TestStatus,
/**
 * One sentence or, for a test that can't run, the reason.
 */
summary: string, };

export type TestReport = { outcome: TestOutcome,
/**
 * A line for each.
 */
differences: Array<string>,
/**
 * The properties that are checked.
 */
schema: RecordView,
/**
 * The expected records come before, and the actual ones after.
 */
records: Array<RecordPair>, failures: Array<FailureCheck>,
/**
 * The settings with which it would pass.
 */
accepted: JsonObject | null,
/**
 * What each of the test's lists of records can hold, by its pointer.
 */
lists: { [key in string]: RecordView }, };

export type TestStatus = "passed" | "failed" | "broken";

export type TextTrial = { text: string, reading: Reading, keywords: Array<KeywordMark>, };

export type Timeline = {
/**
 * Its values, with commas between them.
 */
key: string, events: Array<number>,
/**
 * In the order in which they opened. A sliding window is there once for each event.
 */
windows: Array<BenchWindow>, emitted: Array<Emitted>, };

export type TopicFound = { name: string, confidence: number, };

export type UseKind = "declares" | "adds" | "sets" | "reads" | "uses" | "holds" | "inherits" | "matches";

/**
 * One state of a rule.
 */
export type Version = "draft" | "saved" | { "revision": number };

export type VersionDiff = { before: RuleState | null, after: RuleState | null,
/**
 * Null when they are the same but for moves.
 */
diff: RuleDiff | null, };

export type WindowResult = { shape: string,
/**
 * The text of a JSON object with the properties that the aggregate set.
 */
values: string, };

/**
 * What happens to open windows.
 */
export type Windows = "keep" | "flush" | "discard";

/**
 * The first result of each customer.
 */
export type Winners = { offers: Array<OfferWins>,
/**
 * For the customers whose winner is another, the most first.
 */
moves: Array<OfferMove>, };

export type Commands = {
  startup: { params: {  }; result: Startup };
  new_project: { params: { path?: string | null }; result: Project };
  open_project: { params: { path: string }; result: Project };
  open_example: { params: { name: string }; result: Project };
  get_project: { params: {  }; result: Project };
  put_drafts: { params: { drafts: Array<Draft> }; result: Array<MovedSecret> };
  save: { params: { ids: Array<string> }; result: Array<RuleEntry> };
  put_workspace: { params: { workspace: Json }; result: null };
  import: { params: { path?: string | null; text?: string | null }; result: Project };
  export: { params: { id?: string | null; to?: string | null; folder: boolean; samples: boolean }; result: string | null };
  revisions: { params: { id: string }; result: Array<RevisionView> };
  deleted_rules: { params: {  }; result: Array<DeletedRule> };
  diff_versions: { params: { id: string; before?: Version | null; after: Version }; result: VersionDiff };
  restored_rule: { params: { id: string; revision: number }; result: JsonObject };
  rebase_draft: { params: { old?: JsonObject | null; draft: JsonObject; new?: JsonObject | null }; result: JsonObject };
  link_folder: { params: { path?: string | null }; result: null };
  sync_folder: { params: { file?: string | null; keep?: KeptSide | null }; result: SyncReport };
  watch_folder: { params: {  }; result: FolderState | null };
  folder_git: { params: { set_up: boolean }; result: boolean };
  save_picture: { params: { to: string; base64: string }; result: null };
  palette: { params: {  }; result: Palette };
  functions: { params: {  }; result: Array<FunctionHelp> };
  check: { params: { id: string }; result: Analysis };
  overview: { params: {  }; result: Array<RuleOverview> };
  problems: { params: {  }; result: Array<Diagnostic> };
  resolve: { params: { rule_type: string; name: string; class?: string | null }; result: string | null };
  inspect: { params: { id: string; shape?: string | null }; result: Inspection };
  complete: { params: { id: string; shape?: string | null; field: string; text: string; cursor: number }; result: Completions };
  evaluate: { params: { id: string; shape?: string | null; field: string; text: string; record: string; customer?: string | null; parameters: { [key in string]: string } }; result: string | null };
  condition_rows: { params: { text: string }; result: ConditionRows | null };
  condition_text: { params: { rows: ConditionRows }; result: string };
  find_uses: { params: { subject: NameSubject }; result: NameUses };
  plan_rename: { params: { subject: NameSubject; to: string; with_matches: boolean }; result: Renaming };
  require_permission: { params: { path: string }; result: null };
  describe_file: { params: { path: string; copy_in: boolean; settings?: JsonObject | null }; result: Description };
  describe_remote_file: { params: { id: string; parameters: { [key in string]: string }; settings: JsonObject }; result: Description };
  describe_cells: { params: { text: string; name: string }; result: Description };
  read_cells: { params: { text: string; class: string }; result: Array<Json> };
  place_file: { params: { path: string; copy_in?: boolean | null }; result: string | null };
  test_connection: { params: { id: string; field: string; parameters: { [key in string]: string } }; result: ConnectionTest };
  describe_model: { params: { id: string }; result: ModelFile };
  preview: { params: { id: string; shape?: string | null; offset: number; limit: number; parameters: { [key in string]: string }; ticket: string; follow?: boolean | null; subject?: string | null; live_calls?: Array<string> | null }; result: Preview };
  model_reports: { params: { id: string }; result: Array<ContextReport> };
  bench: { params: { id: string; request: BenchRequest; parameters: { [key in string]: string }; ticket: string }; result: Bench };
  explain: { params: { id: string; question: Question; parameters: { [key in string]: string }; ticket: string }; result: Explanation };
  funnel: { params: { id: string; audience: Audience; parameters: { [key in string]: string }; ticket: string }; result: Funnel };
  try_text: { params: { id: string; text: string; ticket: string }; result: TextTrial };
  intent_accuracy: { params: { id: string; ticket: string }; result: IntentAccuracy };
  preview_progress: { params: { ticket: string }; result: PreviewProgress | null };
  feeders: { params: { id: string; place?: string | null; compared: boolean; ticket: string }; result: Feeders };
  choose_feeder: { params: { id: string; flow: string }; result: null };
  cancel_preview: { params: { ticket: string }; result: null };
  trust: { params: { asks: Array<string> }; result: null };
  start_run: { params: { id: string; parameters: { [key in string]: string }; checkpoint_every?: string | null; max_failures?: number | null; windows?: Windows | null; before?: string | null; after?: string | null }; result: Run };
  await_start: { params: { run: number }; result: boolean };
  list_runs: { params: { id?: string | null }; result: Array<Run> };
  get_run: { params: { run: number }; result: Run };
  stop_run: { params: { run: number }; result: Run };
  continue_run: { params: { run: number }; result: Run };
  restart_run: { params: { run: number }; result: Run };
  reprocess_run: { params: { run: number }; result: Run };
  run_failures: { params: { run: number; offset: number; limit: number }; result: Array<FailureView> };
  run_output: { params: { run: number }; result: Table };
  migrate: { params: { id: string; confirm: boolean }; result: Migration };
  record_test: { params: { id: string; shape?: string | null; limit: number; parameters: { [key in string]: string }; subject?: string | null; live_calls: Array<string>; ticket: string }; result: RecordedTest };
  try_test: { params: { id: string; ticket: string }; result: TestReport };
  run_tests: { params: { changed?: Array<string> | null }; result: Array<TestOutcome> };
  compare_records: { params: { id: string; before: Version; after: Version; audience?: string | null; keys: Array<string>; parameters: { [key in string]: string }; ticket: string }; result: Comparison };
  profile_records: { params: { columns: Array<[string, string]>; records: Array<string>; complete: boolean }; result: Profile };
  profile_preview: { params: { id: string; shape?: string | null; parameters: { [key in string]: string }; subject?: string | null; ticket: string }; result: Profile };
  switch_target: { params: { target: string }; result: Project };
  target_settings: { params: { target: string }; result: TargetSettings };
  parameter_values: { params: { target: string }; result: { [key in string]: string } };
  set_parameter_value: { params: { target: string; name: string; value?: string | null }; result: TargetSettings };
  set_secret: { params: { target: string; name: string; value?: string | null }; result: TargetSettings };
  promote: { params: { id: string; to: string; confirm?: string | null }; result: Promotion };
  list_cases: { params: { id: string; stage?: string | null; search: string; limit: number }; result: Inbox };
  get_case: { params: { id: string; case: string }; result: string };
  change_case: { params: { id: string; seen: string; changes: JsonObject }; result: string };
  serve_status: { params: {  }; result: Serving };
  start_serving: { params: { port?: number | null }; result: Serving };
  stop_serving: { params: {  }; result: Serving };
  stand_in: { params: { on?: boolean | null }; result: string | null };
  try_call: { params: { id: string; body: string }; result: CallView };
  recent_calls: { params: { id?: string | null }; result: Array<CallView> };
};
