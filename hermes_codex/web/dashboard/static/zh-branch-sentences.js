// The sentences about joining, committing and pushing in Chinese, by their codes.

export default {
  part_is_empty: "上下文“{name}”没有可合并的改动。",
  part_discarded: "“{name}”的工作已被丢弃，因此没有包含在内。",
  part_elsewhere: "上下文“{name}”在另一个仓库中工作，因此只是等它结束。",
  join_blocked: "私有副本中的这些文件造成了阻碍，工作无法合并：{paths}。请让智能体移走它们，或丢弃副本，然后重新发送任务。",
  joined_and_kept: "其中包括工作目录里已有的合并工作：{paths}。",
  kept_by_another: "此后另一个会话已保留了那些工作，因此没有恢复任何内容。",
  collides: "“{name}”尚未保留的工作改动了 {paths} 中相同的行。/after 可以合并两者。",
  still_conflicts: "副本中仍有冲突需要解决：{paths}。没有任何改动。请发送 /resolve，然后再试。",
  nothing_to_resolve: "没有冲突。私有副本已与工作目录同步。",
};
