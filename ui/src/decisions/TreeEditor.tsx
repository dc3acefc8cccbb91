import { type ReactNode, useState } from "react";
import { clone, entries, isObject, type Json, type JsonObject } from "../api/json";
import { pointer } from "../api/pointer";
import { TypeSettings } from "../editors/TypeSettings";
import { useForm, type WidgetProps } from "../forms/context";
import { Field, useWrite, withKey } from "../forms/Field";
import { Messages } from "../forms/Messages";
import { dropPlace, Handle, type Place } from "../forms/reorder";
import { listOf } from "../forms/schema";
import { ConditionWidget } from "../forms/widgets/condition";
import { AssignmentsWidget } from "../forms/widgets/mappings";
import { moveStep } from "../forms/widgets/stepKinds";
import { cellText } from "../grid/columns";
import { useSession } from "../store/session";
import { Button, classes, Icon, IconButton, Menu, type MenuEntry } from "../ui";
import { ClassIfUnknown, plainName } from "./expressionColumn";
import { type Match, numberOf, useMatch } from "./match";

const SIGNS: Record<string, string> = { "&&": "and", "||": "or", "==": "=", "!=": "≠", ">=": "≥", "<=": "≤" };

/** An expression without the dots and quotes that only the computer needs. */
const inWords = (expression: string): string =>
  expression.replace(
    /date\("([^"]*)"\)|"((?:[^"\\]|\\.)+)"|&&|\|\||[=!<>]=|(?<![\p{L}\p{N})`])\.(?=[\p{L}`])|`/gu,
    (token, date, text) => date ?? text ?? SIGNS[token] ?? "",
  );

interface BranchesProps {
  field: string;
  branches: Json[];
  match: Match | undefined;
  /** The branch that is open for editing. */
  open: string | null;
  setOpen(field: string | null): void;
}

function BranchSettings({ field, branch }: { field: string; branch: JsonObject }): ReactNode {
  const write = useWrite();
  const widget = (key: string, label: string): WidgetProps => {
    const own = pointer(field, key);
    return { field: own, label, schema: {}, root: {}, value: branch[key], optional: false, onChange: write(own) };
  };
  return (
    <div className="branch-settings">
      {branch.when != null && (
        <Field field={pointer(field, "when")} label="If">
          <ConditionWidget {...widget("when", "Condition")} />
        </Field>
      )}
      {(branch.branches == null || branch.set != null) && (
        <Field field={pointer(field, "set")} label="Then set">
          <AssignmentsWidget {...widget("set", "Then set")} />
        </Field>
      )}
    </div>
  );
}

function Branch({ index, ...tree }: BranchesProps & { index: number }): ReactNode {
  const { field: list, branches, match, open, setOpen } = tree;
  const { settings } = useForm();
  const write = useWrite();
  const field = pointer(list, index);
  const [branch, before] = [branches[index], branches[index - 1]].map((one) => (isObject(one) ? one : {}));
  if (!branch || !before) return null;
  const name = `branch ${numberOf(field)}`;
  const forks = branch.branches != null;
  const taken = match !== undefined && `${match.field}/`.startsWith(`${field}/`);
  const [, outerList, outerIndex] = /^(.*)\/(\d+)\/branches$/.exec(list) ?? [];
  const rewrite = (next: Json[], opened: string | null = null): void => {
    write(list)(next);
    setOpen(opened);
  };
  const move = (to: Place): Place => {
    const [next, place] = moveStep(settings, { list, index }, to);
    write("")(next);
    setOpen(null);
    return place;
  };
  const fork = (): void => {
    const inner = [{ when: "", set: {} }, { set: branch.set ?? {} }];
    rewrite(branches.with(index, { ...withKey(branch, "set", undefined), branches: inner }), `${field}/branches/0`);
  };
  const always = branch.when == null;
  const menu: MenuEntry[] = [
    forks
      ? {
          label: "Set properties instead of branching",
          icon: "pencil",
          run: () => rewrite(branches.with(index, { ...withKey(branch, "branches", undefined), set: {} }), field),
        }
      : { label: "Branch further", icon: "git-fork", run: fork },
    {
      label: always ? "Add a condition" : "Remove the condition",
      icon: "funnel",
      run: () =>
        rewrite(branches.with(index, always ? { when: "", ...branch } : withKey(branch, "when", undefined)), field),
    },
    { label: "Duplicate", icon: "copy", run: () => rewrite(branches.toSpliced(index, 0, clone(branch))) },
    { label: "Delete", icon: "trash-2", danger: true, run: () => rewrite(branches.toSpliced(index, 1)) },
  ];
  const inside = { list: pointer(pointer(list, index - 1), "branches"), index: listOf(before.branches).length };

  return (
    <li className={classes("branch", taken && "taken")}>
      <div
        className={classes("branch-card", open === field && "open")}
        aria-current={match?.field === field || undefined}
        data-field={field}
        {...dropPlace(list, index)}
      >
        <div className="branch-line">
          <Handle
            label={name}
            list={list}
            index={index}
            count={branches.length}
            accepts={(other) => !other.startsWith(`${field}/`) && other.endsWith("branches")}
            sideways={{
              ArrowRight: before.branches == null ? undefined : inside,
              ArrowLeft: outerList === undefined ? undefined : { list: outerList, index: Number(outerIndex) + 1 },
            }}
            onMove={move}
          />
          <button
            type="button"
            className="branch-summary"
            aria-expanded={open === field}
            onClick={() => setOpen(open === field ? null : field)}
          >
            <span className="branch-number">{numberOf(field)}</span>
            <span className="branch-word">{always ? "Otherwise" : index === 0 ? "If" : "Else if"}</span>
            {!always && <span className="truncate">{inWords(cellText(branch.when)) || "…"}</span>}
            {!forks && <Icon name="arrow-right" size={13} className="muted" />}
            {entries(branch.set).map(([target, value]) => (
              <span key={target} className="branch-set truncate">
                {plainName(target)} <strong>{inWords(cellText(value)) || "…"}</strong>
              </span>
            ))}
            {!forks && entries(branch.set).length === 0 && <span className="sheet-empty">unchanged</span>}
            <span className="spacer" />
            {match?.field === field && <span className="badge success">{match.label}</span>}
          </button>
          {!forks && <IconButton small icon="git-fork" label={`Split ${name}`} onClick={fork} />}
          <Menu
            items={menu}
            trigger={<Button small variant="ghost" className="square" icon="ellipsis" aria-label={`Menu of ${name}`} />}
          />
        </div>
        {open === field && <BranchSettings field={field} branch={branch} />}
        <Messages field={field} />
      </div>
      {forks && <Branches {...tree} field={pointer(field, "branches")} branches={listOf(branch.branches)} />}
    </li>
  );
}

function Branches(props: BranchesProps): ReactNode {
  const { field, branches, setOpen } = props;
  const write = useWrite()(field);
  const last = branches.at(-1);
  const endsInOtherwise = isObject(last) && last.when == null;
  const add = (branch: JsonObject): void => {
    const at = branches.length - Number(endsInOtherwise);
    write(branches.toSpliced(at, 0, branch));
    setOpen(pointer(field, at));
  };
  const under = numberOf(field) && ` under ${numberOf(field)}`;
  return (
    <ul className="branches">
      {branches.map((_, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a branch has nothing but its place
        <Branch key={index} {...props} index={index} />
      ))}
      <li className="branches-end" {...dropPlace(field, branches.length)}>
        <Button
          small
          variant="ghost"
          icon="plus"
          aria-label={`Add branch${under}`}
          onClick={() => add({ when: "", set: {} })}
        >
          Add branch
        </Button>
        {!endsInOtherwise && (
          <Button
            small
            variant="ghost"
            icon="plus"
            aria-label={`Add otherwise${under}`}
            onClick={() => add({ set: {} })}
          >
            Add otherwise
          </Button>
        )}
      </li>
    </ul>
  );
}

export function TreeEditor(): ReactNode {
  const { ruleId, rule } = useForm();
  const branches = listOf(rule.branches);
  const [open, setOpen] = useState(isObject(branches[0]) && branches[0].when === "" ? "branches/0" : null);
  const request = useSession((state) => state.focusedField);
  const asked = request?.ruleId === ruleId && /^(?:\/?branches\/\d+)+/.exec(request.field)?.[0];
  if (asked && asked !== open) setOpen(asked);
  return (
    <>
      <ClassIfUnknown />
      <div className="tree" data-field="branches">
        <Branches field="branches" branches={branches} match={useMatch(ruleId)} open={open} setOpen={setOpen} />
      </div>
      <Messages field="branches" />
      <TypeSettings except={["branches"]} />
    </>
  );
}
