//! The desktop shell: a window, file dialogs and one command that leads to the designer's API.

#![cfg_attr(not(debug_assertions), windows_subsystem = "windows")]

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use flowloom_app::{App, Shell};
use tauri::{RunEvent, State};
use tauri_plugin_dialog::{DialogExt, MessageDialogKind};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Parameters and reply are JSON text, so that no digit is lost to a JavaScript number.
#[tauri::command]
async fn rpc(app: State<'_, Arc<App>>, command: String, params: String) -> tauri::Result<String> {
    let app = Arc::clone(&app);
    tauri::async_runtime::spawn_blocking(move || app.call(&command, &params)).await
}

fn run() -> Result<(), Box<dyn Error>> {
    let app = Arc::new(App::new(Shell::Desktop));
    app.set_listener(Box::<flowloom_server::Switch>::default());
    let opened = match &std::env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [] => Ok(()),
        [path] if !path.to_string_lossy().starts_with('-') => app.start_in(Path::new(path)),
        _ => return Err("the app takes one argument at most: a project's folder or a .flow.json file".into()),
    };
    // On macOS the builder adds the standard menu, whose Edit items make copy and paste work.
    let shell = tauri::Builder::default()
        .plugin(tauri_plugin_dialog::init())
        .manage(app.clone())
        .invoke_handler(tauri::generate_handler![rpc])
        .build(tauri::generate_context!())?;
    // Whoever double-clicks a file has no terminal to read the reason in.
    if let Err(error) = opened {
        eprintln!("error: {error}");
        shell
            .dialog()
            .message(error.to_string())
            .title("This can't be opened")
            .kind(MessageDialogKind::Error)
            .show(drop);
    }
    shell.run(move |_, event| {
        if matches!(event, RunEvent::Exit) {
            app.shut_down();
        }
    });
    Ok(())
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
