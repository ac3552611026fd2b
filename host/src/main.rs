fn main() -> std::process::ExitCode {
    proviso::cli::main()
}
