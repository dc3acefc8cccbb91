//! Talking to the user on standard error: messages, questions, progress and Ctrl+C.

use std::io::{IsTerminal, Write, stderr, stdin};
use std::sync::LazyLock;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use flowloom_engine::Control;
pub use flowloom_model::text::printable;
use flowloom_model::{Error, Result, bail};
use indicatif::{HumanCount, MultiProgress, ProgressBar, ProgressStyle};

/// Whatever prints while a bar may be showing does so through this.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Like `eprintln!`, but safe for text from records and rules, and quiet when nobody listens.
#[macro_export]
macro_rules! say {
    ($($format:tt)*) => {
        $crate::terminal::say(&format!($($format)*))
    };
}

pub fn say(text: &str) {
    let lines: Vec<String> = text.split('\n').map(printable).collect();
    let _ = BARS.suspend(|| writeln!(stderr(), "{}", lines.join("\n")));
}

pub fn counted(count: u64, noun: &str) -> String {
    flowloom_model::text::counted(HumanCount(count), noun)
}

pub fn can_ask() -> bool {
    stdin().is_terminal() && stderr().is_terminal()
}

/// Asks until the user picks one of the choices, and gives its index.
pub fn choose<'a>(question: &str, choices: impl IntoIterator<Item = &'a str>) -> Result<usize> {
    say!("{question}");
    let count = choices.into_iter().zip(1..).map(|(label, number)| say!("  {number}. {label}")).count();
    loop {
        write!(stderr(), "Type a number from 1 to {count}: ")?;
        let mut answer = String::new();
        if stdin().read_line(&mut answer)? == 0 {
            bail!("there was no answer, so nothing has changed");
        }
        if let Some(number) = answer.trim().parse::<usize>().ok().filter(|number| (1..=count).contains(number)) {
            return Ok(number - 1);
        }
    }
}

/// Calls `stop` at the first Ctrl+C or termination signal. A second one ends the process.
pub fn on_interrupt(stop: impl Fn() + Send + 'static) -> Result<()> {
    let mut interrupted = false;
    let handler = move || {
        if std::mem::replace(&mut interrupted, true) {
            std::process::exit(130);
        }
        stop();
        say!("Stopping. Press Ctrl+C again to quit at once.");
    };
    ctrlc::set_handler(handler).map_err(Error::new)
}

/// Does work under a control, with a progress bar on a terminal.
pub fn with_progress<T>(name: &str, control: &Control, work: impl FnOnce() -> T) -> T {
    if !stderr().is_terminal() {
        return work();
    }
    let (working, done) = channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let bar = BARS.add(ProgressBar::new(1000).with_prefix(printable(name)));
            while done.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                let (progress, loading) = (control.progress(), control.loading());
                let fraction = loading.as_ref().map(|loading| loading.fraction).or(progress.fraction);
                let template = match fraction {
                    Some(_) => "{prefix} {bar:32.cyan/dim} {percent:>3}%  {msg}  {eta} left",
                    None => "{prefix} {spinner} {msg}  {elapsed}",
                };
                let style = ProgressStyle::with_template(template).expect("the templates are valid");
                bar.set_style(style.progress_chars("━╸─"));
                bar.set_position((fraction.unwrap_or(0.0) * 1000.0) as u64);
                let behind = progress.lag.filter(|lag| *lag > 0).map(|lag| format!(", {} behind", HumanCount(lag)));
                let records = counted(progress.read, "record") + &behind.unwrap_or_default();
                bar.set_message(loading.map_or(records, |loading| loading.what));
                bar.tick();
            }
            bar.finish_and_clear();
        });
        let _working = working;
        work()
    })
}
