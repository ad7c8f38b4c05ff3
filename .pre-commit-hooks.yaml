# Both check the whole folder, since a change to a shared base can break any job that extends it.
- id: loadrun-check
  name: loadrun check
  description: Validate loadrun manifests. Builds loadrun on first use.
  language: rust
  entry: loadrun check
  args: [jobs]
  files: \.(toml|sql)$
  pass_filenames: false

- id: loadrun-check-installed
  name: loadrun check
  description: Validate loadrun manifests with the loadrun on PATH.
  language: system
  entry: loadrun check
  args: [jobs]
  files: \.(toml|sql)$
  pass_filenames: false
