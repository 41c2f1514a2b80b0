"""The handler of each verb that `core/verbs` defines. Start with `table`."""
