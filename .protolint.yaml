lint:
  rules:
    all_default: true
    remove:
      # `vector`, `basket` and `exclude` are named as the Python arguments.
      - REPEATED_FIELD_NAMES_PLURALIZED
      # `with_text`, `max_per` and `any_of` likewise.
      - FIELD_NAMES_EXCLUDE_PREPOSITIONS
      # Services are named as Google's APIs name theirs.
      - SERVICE_NAMES_END_WITH
      - FILE_HAS_COMMENT
  rules_option:
    indent:
      not_insert_newline: true
    max_line_length:
      max_chars: 120
