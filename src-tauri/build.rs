fn main() -> std::io::Result<()> {
    // The designer is embedded. Cargo would run this script on every call if the folder that it watches were missing.
    std::fs::create_dir_all("../ui/dist")?;
    println!("cargo:rerun-if-changed=../ui/dist");
    tauri_build::build();
    Ok(())
}
