format: 1
cases:
  chat:
    route_policy:
      routes:
        - id: direct
          path_id: direct
          max_user_turns: 1
