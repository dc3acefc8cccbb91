fn main() {
    // On macOS, a library whose symbols come from the interpreter needs these to link without maturin.
    pyo3_build_config::add_extension_module_link_args();
}
