use std::path::Path;
use std::process::Command;

fn main() -> std::io::Result<()> {
    println!("cargo:rerun-if-changed=build.rs");
    // The designer's folder must exist, even where nobody has built the designer.
    std::fs::create_dir_all("../../ui/dist")?;
    // A release build embeds the folder. A debug build reads it at each request.
    if std::env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_none() {
        println!("cargo:rerun-if-changed=../../ui/dist");
        let build = || Command::new("node").arg("../../scripts/designer.mjs").status().is_ok_and(|end| end.success());
        if !Path::new("../../ui/dist/index.html").exists() && !build() {
            println!("cargo:warning=`flowloom serve` will have no designer, because building it needs Node.js 20");
        }
    }
    Ok(())
}
