import { scaleLinear } from "d3-scale";
import type { ReactNode } from "react";
import { useSize } from "../../ui/useSize";

const MARGIN = { top: 8, right: 14, bottom: 36, left: 42 };

export const percent = (share: number, places = 1): string =>
  share.toLocaleString("en", { style: "percent", maximumFractionDigits: places, minimumFractionDigits: places });

interface Series {
  name: string;
  look: "main" | "faint" | "guide";
  points: { x: number; y: number; note?: string }[];
}

interface Axis {
  domain: [number, number];
  spell(value: number): string;
}

interface LineChartProps {
  title: string;
  /** What it shows, for those who can't see it. */
  summary: string;
  across: Axis & { title: string };
  up: Axis;
  series: Series[];
}

export function LineChart({ title, summary, across, up, series }: LineChartProps): ReactNode {
  const [element, { width, height }] = useSize<HTMLDivElement>();
  const x = scaleLinear(across.domain, [MARGIN.left, width - MARGIN.right]);
  const y = scaleLinear(up.domain, [height - MARGIN.bottom, MARGIN.top]);
  return (
    <figure className="report-card">
      <figcaption>
        <strong>{title}</strong>
        {series.toReversed().map(({ name, look }) => (
          <span key={name} className={`chart-key ${look}`}>
            {name}
          </span>
        ))}
      </figcaption>
      <div ref={element} className="chart">
        <svg width={width} height={height} role="img" aria-label={summary}>
          {y.ticks(4).map((tick) => (
            <g key={tick} transform={`translate(0 ${y(tick)})`}>
              <line x1={MARGIN.left} x2={width - MARGIN.right} />
              <text x={MARGIN.left - 8} dy="0.32em" textAnchor="end">
                {up.spell(tick)}
              </text>
            </g>
          ))}
          {x.ticks(4).map((tick) => (
            <text key={tick} x={x(tick)} y={height - 20} textAnchor="middle">
              {across.spell(tick)}
            </text>
          ))}
          <text x={(MARGIN.left + width - MARGIN.right) / 2} y={height - 4} textAnchor="middle">
            {across.title}
          </text>
          {series.map(({ name, look, points }) => (
            <g key={name} className={`chart-series ${look}`}>
              <polyline points={points.map((point) => `${x(point.x)},${y(point.y)}`).join(" ")} />
              {points.map(
                (point) =>
                  point.note && (
                    <circle key={point.x} cx={x(point.x)} cy={y(point.y)} r={points.length > 15 ? 1 : 3}>
                      <title>{point.note}</title>
                    </circle>
                  ),
              )}
            </g>
          ))}
        </svg>
      </div>
    </figure>
  );
}

/** A bar beside a number, which says the same. */
export function Bar({ value, most }: { value: number; most: number }): ReactNode {
  return (
    <span className="report-bar">
      <span style={{ width: `${most > 0 ? (100 * value) / most : 0}%` }} />
    </span>
  );
}
