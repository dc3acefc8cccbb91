import type { ReactNode } from "react";
import logo from "../../../src-tauri/icons/icon.svg";
import { perform } from "../actions/action";
import { baseName } from "../api";
import type { Startup } from "../api/generated";
import { chooseProject, newProject, openExample, openProject } from "../project/open";
import { Icon } from "../ui";

interface CardProps {
  icon: string;
  family: string;
  title: string;
  text: string;
  run(): unknown;
}

function Card({ icon, family, title, text, run }: CardProps): ReactNode {
  return (
    <button type="button" className="welcome-card" onClick={() => perform({ run })}>
      <span className="tile" data-family={family}>
        <Icon name={icon} size={17} />
      </span>
      <span>
        <strong>{title}</strong>
        <span className="muted">{text}</span>
      </span>
    </button>
  );
}

export function Welcome({ startup: { recent, examples } }: { startup: Startup }): ReactNode {
  return (
    <main className="welcome">
      <div className="welcome-page">
        <header>
          <img src={logo} alt="" width={52} height={52} />
          <h1>Welcome to Flowloom</h1>
          <p className="muted">
            Draw a data flow, see real records at every shape, and run it. To start at once, drop a file here.
          </p>
        </header>
        <div className="welcome-cards">
          <Card icon="plus" family="change" title="New project" text="Start with an empty flow." run={newProject} />
          <Card
            icon="folder-open"
            family="data"
            title="Open project"
            text="Choose a project's folder."
            run={chooseProject}
          />
        </div>
        {recent.length > 0 && (
          <section aria-label="Recent">
            <h2>Recent</h2>
            {recent.map((path) => (
              <button
                key={path}
                type="button"
                className="welcome-recent"
                onClick={() => perform({ run: () => openProject(path) })}
              >
                <Icon name="folder" size={15} className="muted" />
                <span>{baseName(path)}</span>
                <span className="muted truncate">{path}</span>
              </button>
            ))}
          </section>
        )}
        {examples.length > 0 && (
          <section aria-label="Examples">
            <h2>Examples</h2>
            <div className="welcome-cards">
              {examples.map(({ name, title, description }) => (
                <Card
                  key={name}
                  icon="workflow"
                  family="combine"
                  title={title}
                  text={description}
                  run={() => openExample(name)}
                />
              ))}
            </div>
          </section>
        )}
      </div>
    </main>
  );
}
