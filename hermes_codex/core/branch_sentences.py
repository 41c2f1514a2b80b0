"""The sentences about joining work, committing it and pushing it. `sentences` has the rules for all."""

BRANCH_SENTENCES = {
    # Joining.
    "part_is_empty": 'The context "{name}" has no changes to join.',
    "part_discarded": 'The work of "{name}" was discarded, so it is not included.',
    "part_elsewhere": 'The context "{name}" works in another repository, so it was only waited for.',
    "join_blocked": "The work could not be joined, since these are in the way in the private copy: {paths}. Have the "
    "agent move them, or send /discard, and then send the task again.",
    "joined_and_kept": "This includes joined work that the checkout has already: {paths}.",
    "kept_by_another": "Another conversation has kept that work since, so nothing was restored.",
    "collides": 'The unkept work of "{name}" changes the same lines in {paths}. /after joins the two.',
    "still_conflicts": "The copy still has conflicts to resolve: {paths}. Nothing was changed. Send /resolve, and then "
    "ask again.",
    "nothing_to_resolve": "Nothing conflicts. The private copy is up to date with the checkout.",
}
