import type { Run } from "../api/generated";

interface Status {
  label: string;
  icon: string;
  tone: string;
}

const STATUSES: Record<Run["status"], Status> = {
  running: { label: "Running", icon: "loader-circle", tone: "accent" },
  completed: { label: "Completed", icon: "circle-check", tone: "success" },
  completed_with_failures: { label: "Completed with failures", icon: "triangle-alert", tone: "warning" },
  stopped: { label: "Stopped", icon: "square", tone: "" },
  failed: { label: "Failed", icon: "circle-x", tone: "danger" },
  killed: { label: "Interrupted", icon: "circle-alert", tone: "danger" },
};

export const statusOf = (run: Run): Status =>
  run.starting ? { ...STATUSES.running, label: "Starting" } : STATUSES[run.status];

export function formatSeconds(seconds: number): string {
  if (seconds < 1) return `${Math.max(1, Math.round(seconds * 1000))} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes} min ${Math.floor(seconds % 60)} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function formatStart(started: string): string {
  const date = new Date(started);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(
    "en-GB",
    today ? { hour: "2-digit", minute: "2-digit" } : { day: "numeric", month: "short" },
  );
}
