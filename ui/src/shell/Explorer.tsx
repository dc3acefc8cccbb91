import { memo, type ReactNode, useState } from "react";
import { createRule } from "../project";
import type { NewRule } from "../project/CreateDialog";
import { revertRule } from "../project/ruleCommands";
import { onNameKey } from "../rename/actions";
import { getRule, useDocument, useRule, useUnsaved } from "../store/document";
import { iconOf, isGraph, ruleKind } from "../store/kinds";
import {
  BUILT_IN,
  builtInRule,
  classOf,
  humanise,
  managedStores,
  nameOf,
  type Rule,
  type Rules,
  rulesetOf,
  titleOf,
  typeOf,
} from "../store/rules";
import { openRule, useSession, type Workspace } from "../store/session";
import { TestMark } from "../testing/Marks";
import { classes, EmptyState, Icon, IconButton, moveThroughRows, RowGroup } from "../ui";
import { groupMenu, ruleMenu, withMenu } from "./ruleMenu";

interface Group {
  title: string;
  order: number;
  wanted: NewRule;
  ids: string[];
}

function groupOf(rule: Rule, by: Workspace["groupBy"]): Omit<Group, "ids"> {
  const type = typeOf(rule);
  if (by === "class") {
    const name = type === "class" ? nameOf(rule) : classOf(rule);
    return { title: name || "No class", order: Number(name === ""), wanted: { class: name } };
  }
  const label = ruleKind(type)?.label ?? humanise(type);
  const order = useSession.getState().palette.rule_types.findIndex((view) => view.kind === type);
  if (type === "project" || order < 0) return { title: label, order: Number.MAX_SAFE_INTEGER, wanted: {} };
  return {
    title: type === "class" ? "Classes" : label.replace(/y$/, "ie").replace(/s?$/, "s"),
    // What is drawn is opened most, so it comes first.
    order: isGraph(rule) ? -1 : order,
    wanted: { type },
  };
}

function groupsOf(rules: Rules, by: Workspace["groupBy"], search: string): Group[] {
  const groups = new Map<string, Group>();
  const sortKey = (rule: Rule): string => `${titleOf(rule)} ${classOf(rule)} ${rulesetOf(rule)}`;
  for (const [id, rule] of Object.entries(rules).sort(([, a], [, b]) => sortKey(a).localeCompare(sortKey(b)))) {
    if (!`${titleOf(rule)} ${nameOf(rule)}`.toLowerCase().includes(search.trim().toLowerCase())) continue;
    const group = groupOf(rule, by);
    groups.set(group.title, { ...group, ids: [...(groups.get(group.title)?.ids ?? []), id] });
  }
  return [...groups.values()].sort((a, b) => a.order - b.order || a.title.localeCompare(b.title));
}

function Mark({ icon, label, className }: { icon: string; label: string; className: string }): ReactNode {
  return (
    <span className={`rule-mark ${className}`} role="img" aria-label={label} title={label}>
      <Icon name={icon} size={13} />
    </span>
  );
}

export function UnsavedDot({ id }: { id: string }): ReactNode {
  return useUnsaved(id) && <span className="unsaved-dot" role="img" aria-label="Unsaved" title="Unsaved" />;
}

const keepInSight = (row: HTMLElement | null): void => void row?.scrollIntoView({ block: "nearest" });

const RuleRow = memo(function RuleRow({ id, hasNamesakes }: { id: string; hasNamesakes: boolean }): ReactNode {
  const rule = useRule(id);
  const active = useSession((state) => state.activeId === id);
  const { errors = 0, warnings = 0, locked = false, overridden_by } = useSession((state) => state.overview[id]) ?? {};
  const winner = getRule(overridden_by ?? null);
  return (
    <li>
      <button
        type="button"
        className={classes("rule-row", winner && "overridden")}
        aria-current={active}
        ref={active ? keepInSight : undefined}
        onClick={() => openRule(id)}
        {...withMenu("Rule", () => ruleMenu(id))}
        onKeyDownCapture={(event) => onNameKey(event, { kind: "rule", id })}
      >
        <Icon name={iconOf(rule)} size={15} className="muted" />
        <span className="rule-name">
          <span className="truncate">{titleOf(rule)}</span>
          {hasNamesakes && (
            <small className="truncate" title={winner ? `${rulesetOf(winner)} is used in its place` : undefined}>
              {[rulesetOf(rule), classOf(rule)].filter(Boolean).join(" · ")}
            </small>
          )}
        </span>
        {hasNamesakes && overridden_by === null && (
          <Mark icon="check" label="Picked by rule resolution" className="picked" />
        )}
        {winner && <span className="visually-hidden">Overridden by {rulesetOf(winner)}</span>}
        {locked && <Mark icon="lock" label="Locked" className="muted" />}
        {errors > 0 && <Mark icon="circle-x" label="Has errors" className="error-text" />}
        {errors === 0 && warnings > 0 && <Mark icon="triangle-alert" label="Has warnings" className="warning-text" />}
        <TestMark id={id} />
        <UnsavedDot id={id} />
      </button>
    </li>
  );
});

/** Stays until the deletion is saved. */
function DeletedRow({ id, rule }: { id: string; rule: Rule | undefined }): ReactNode {
  return (
    <li className="rule-row muted">
      <Icon name={iconOf(rule)} size={15} />
      <del className="spacer truncate">{titleOf(rule)}</del>
      <IconButton small icon="rotate-ccw" label={`Restore ${titleOf(rule)}`} onClick={() => revertRule(id)} />
    </li>
  );
}

export function Explorer(): ReactNode {
  const rules = useDocument((state) => state.rules);
  const saved = useDocument((state) => state.saved);
  const groupBy = useSession((state) => state.groupBy);
  const [search, setSearch] = useState("");
  const [folded, setFolded] = useState<string[]>([]);
  const groups = groupsOf({ ...saved, ...rules }, groupBy, search);
  const nameKey = (rule: Rule | undefined): string => `${typeOf(rule)} ${nameOf(rule)}`;
  const namesakes = new Map<string, number>();
  for (const key of Object.values(rules).map(nameKey)) namesakes.set(key, (namesakes.get(key) ?? 0) + 1);
  // They only hold something in a project that makes decisions.
  const listsBuiltIn = search !== "" || Object.values(rules).some((rule) => typeOf(rule) === "strategy");
  const builtIn = groupsOf({ ...(listsBuiltIn && BUILT_IN), ...managedStores(rules) }, groupBy, search).flatMap(
    ({ ids }) => ids,
  );
  const other = groupBy === "type" ? "class" : "type";

  return (
    <nav
      className="explorer"
      aria-label="Explorer"
      {...withMenu("Project", () => groupMenu({}))}
      onKeyDown={moveThroughRows}
    >
      <div className="explorer-head">
        <h2 className="pane-title">Project</h2>
        <IconButton
          small
          icon={groupBy === "type" ? "list-tree" : "list"}
          label={`Group by ${other}`}
          onClick={() => useSession.setState({ groupBy: other })}
        />
        <IconButton small icon="plus" label="Create a rule" onClick={() => createRule()} />
      </div>
      <input
        className="input explorer-search"
        type="search"
        aria-label="Search rules"
        placeholder="Search rules"
        value={search}
        onChange={(event) => setSearch(event.target.value)}
      />
      <div className="explorer-list">
        {groups.map(({ title, wanted, ids }) => {
          const open = search !== "" || !folded.includes(title);
          return (
            <RowGroup
              key={title}
              title={title}
              open={open}
              onToggle={() => setFolded(open ? [...folded, title] : folded.filter((one) => one !== title))}
              headingProps={withMenu("Group", () => groupMenu(wanted))}
            >
              {ids.map((id) =>
                rules[id] ? (
                  <RuleRow key={id} id={id} hasNamesakes={(namesakes.get(nameKey(rules[id])) ?? 0) > 1} />
                ) : (
                  <DeletedRow key={id} id={id} rule={saved[id]} />
                ),
              )}
            </RowGroup>
          );
        })}
        {builtIn.length > 0 && (
          <div>
            <h3 className="rule-group">Built in</h3>
            <ul aria-label="Built in">
              {builtIn.map((id) => (
                <li key={id}>
                  <button type="button" className="rule-row" onClick={() => openRule(id)}>
                    <Icon name={iconOf(builtInRule(id))} size={15} className="muted" />
                    <span className="truncate">{nameOf(builtInRule(id))}</span>
                  </button>
                </li>
              ))}
            </ul>
          </div>
        )}
        {groups.length + builtIn.length === 0 && (
          <EmptyState title={search ? "Nothing matches" : "No rules yet"}>
            {search ? "Try fewer letters." : "Drop a data file, or press +."}
          </EmptyState>
        )}
      </div>
    </nav>
  );
}
