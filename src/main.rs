fn main() -> std::process::ExitCode {
    loadrun::cli::main()
}
