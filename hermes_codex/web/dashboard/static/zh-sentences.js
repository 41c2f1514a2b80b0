// The bridge's own sentences in Simplified Chinese, by the codes in core/sentences.py.

export const sentences = {
  // How a run ended
  canceled_running: "已按要求取消，{agent} 已停止。",
  canceled_unstarted: "已按要求取消，{agent} 尚未开始。",
  canceled_queued: "已按要求取消，任务尚未开始。",
  failed: "{agent} 失败：",
  timeout: "{agent} 达到 {limit} 的时间限制（--codex-timeout），已被停止。",
  output_limit: "{agent} 不停地输出，已被停止。",
  lost: "运行 {agent} 的进程在回答前终止了：它被杀掉，或者机器关机了。",
  killed: "{agent} 在回答前被信号 {signal} 终止。",
  exited: "{agent} 在回答前退出，退出码为 {status}。",
  last_message: "它的最后一条消息：",
  last_error: "它的最后一个错误：",
  last_printed: "它最后输出：",
  past_limit_wait: "这超出了任务最多可等待的 {limit}（--limit-wait）。",
  retried: "桥接服务已等待并重试过。",
  stopped_reporting: "已有 {time} 没有收到此调用的消息，结果未知。",
  queue_full: "已拒绝：队列已满（--max-queue），没有运行任何内容。请稍后重发。",

  // What to do about it
  go_on: "它可能已完成部分工作，因此没有重新运行。要继续，请在下方回复。",
  check_agent: "请确认 {agent} 在终端里能正常使用，然后重新发送任务。",
  part_done: "之前的尝试可能已完成部分工作，重发前请先检查工作区。",
  not_logged_in: "{agent} 未登录，或密钥被拒绝。请{log_in}，然后重新发送任务。",
  rate_limited: "已达到模型的速率或用量上限。请等待上限重置{until}，然后在下方回复以继续。",
  no_credit: "账户没有额度，等待也无济于事。请充值或换一个账户登录，然后在下方回复以继续。",
  spend_cap: "账户已达到消费上限，等待也无济于事。请提高上限，然后在下方回复以继续。",
  not_in_plan: "账户的套餐不包含 {agent}。请更换套餐或账户，然后重新发送。",
  model_unavailable:
    "该模型不存在，或不在账户的套餐中。会话会记住模型，所以重发任务时请在开头加一行 /model NAME 或 /model default。",
  provider_error: "模型服务过载或出错。请稍等一分钟，然后在下方回复以继续。用 /model NAME 可以换一个模型。",
  thread_gone: "它的线程已不存在。在下方回复，即可在新线程中继续。",
  context_full: "此线程已满。请新开会话，或轮换工作流。",
  prompt_too_long: "请把较长的部分放进文件，再在任务中写明该文件。",
  agent_error:
    "桥接服务不认识这个错误。如果其中提到某项设置，请改正它；否则在下方回复以继续。若再次出现，请运行 `hermes-codex-bridge doctor --live`。",
  log_in_codex: "在这台机器上运行 `codex login`",
  log_in_claude: "在这台机器上运行 `claude` 并登录",
  thread_busy: "其他程序（例如 Codex 应用）正打开着这个线程，因此没有运行。请在那里关闭线程后重发，或新开会话。",
  thread_archived: "没有运行任何内容。请用 `codex unarchive` 恢复它，或新开会话。",
  bad_config: "没有运行任何内容。请改正 Codex 的 config.toml 后重发。",
  upgrade_codex: "请升级 Codex（npm install -g @openai/codex），然后重新发送任务。",
  sandbox_failed: "沙箱无法启动，因此没有运行任何内容。",
  mend_sandbox: "在 Linux 上，Codex 的沙箱需要用户命名空间：请启用它（在容器中或 AppArmor 下常被关闭），并从 Codex 的配置中删除 `use_legacy_landlock`。`hermes-codex-bridge doctor` 会试运行沙箱。",
  would_deadlock: "已拒绝：此任务要等一个正在等待 Hermes 的任务结束才能开始，两者会互相等待。请先回答那个任务的问题，或等它结束后再发送。",

  // Why it waits
  paused: "已达到 {agent} 的用量上限，暂停到 {until}，之后会在同一线程中自动继续。",
  waiting: "等到 {until} 再重试。",
  held_at_limit: "已达到 {agent} 的用量上限，等到 {until} 后会自动开始。",
  held: "之前的任务失败了，这个任务也会同样失败，因此暂缓，最迟到 {until}。",
  held_past_limit: "{agent} 的用量上限要到 {reset} 才重置，超出了 --limit-wait，因此队列将在 {until} 重试。",

  // Notes on a result
  thread_replaced: "此会话原来的 {agent} 线程已丢失或损坏，因此这次在新线程中运行，它最多只知道最近几轮对话的摘要。",
  compacted: "此线程已经很大，因此先让 {agent} 压缩了它。",
  no_answer: "{agent} 结束时没有给出最终回答。可以在下方回复，问它做了什么。",
  rotated: "工作流“{name}”已轮换（{reason}）。这是第 {number} 代，新线程只知道最近几轮对话的摘要，请重述它必须知道的内容。",
  large_thread: "此线程已经很大或很旧（{warnings}）。下一个话题请新开会话。",
  answered: "Hermes 的问题已在调用 {call} 中得到答复。",
  measured_late: "改动是在运行结束 {delay} 后测量的，可能包含之后的编辑。",
  shared_folder: "另一个任务同时使用了此文件夹，部分改动可能是它做的。",
  edits_while_asking: "它等待决定用了 {time}，其间别人做的编辑也计算在内。",
  could_ask: "如果管理员加上 --approvals ask，就可以由人逐条批准这类命令。",
  edits_in_pause: "它因用量上限暂停了 {time}，其间别人做的编辑不计在内。",

  // What a receipt could not check
  gap_past_limit: "超出列举上限的文件",
  gap_unreadable: "无法读取的文件和文件夹",
  gap_nested: "子模块和嵌套的仓库",
  gap_unmeasured: "无法测量的仓库",
  gap_only_listed: "git 无法读取的仓库的差异",
  gap_too_many: "超出数量上限的仓库",
  gap_ignored: "被 git 忽略的文件原先的内容",
  gap_outside: "在工作区之外修改的文件",
  gap_git_own: "git 自己的文件",
  gap_uncompared: "仅凭时间戳判断的文件的内容",

  // The sandbox
  other_sandbox: "这次运行使用的沙箱是 {found}，而不是 {asked}。",
  other_network: "这次运行的网络是 {found}，而不是 {asked}。",
  decided_by_agent: "这是智能体自身或其管理员的设置决定的。运行 `hermes-codex-bridge doctor` 可查看详情。",
  made_read_only: "Codex 自身的设置使这次运行只读，需要管理员修改这些设置。",
  to_allow: "如需允许：",
  other_folder: "用 /workspace PATH 换到另一个允许的文件夹，或用 ",
  raise_sandbox: "（管理员须先提高 --sandbox）",
  allow_network: "（管理员须先加上 --allow-network）",
  git_read_only: "沙箱中的 .git 是只读的。请自己提交或切换分支，或用 {line} 允许。",
  hidden_path: "桥接服务或 Codex 自身的设置对沙箱隐藏了该路径。",
  escalation: "它请求离开沙箱。如需网络：{network}。如需写入：{writing}。",
  forbidden: "没有任何选项能解除这项限制。",

  // Requests, and how they were decided
  by_dashboard: "用户（在面板上）",

  // Why a message is refused
  no_task: "消息中没有任务。请把任务写在选项行的下面。",
  workspace_outside: "工作区 {name} 不在允许的文件夹内。",
  workspace_missing: "工作区 {name} 不是已有的文件夹。",
  workspaces_allowed:
    "允许的是 {folders} 及其中的文件夹。请在消息开头用一行 /workspace PATH 指定，或请管理员加上 --allow-workspace DIR。",
  sandbox_refused: "不允许使用沙箱“{name}”。可选：{choices}。只有管理员能用 --sandbox 提高上限。",
  network_refused: "不允许使用网络。请去掉 /network on，或请管理员用 --allow-network 启动桥接服务。",
  no_such_choice: "{option} 没有“{name}”这个值。可选：{choices}。",
  bad_model: "“{name}”不是模型名称。/model 一行只写名称。",
  too_many_files: "一个任务最多带 {most} 个附件，因此没有运行。请把其余文件放进工作区。",
  thread_kept: "Codex 拒绝删除（{said}）。可能有其他程序正打开着这个线程。",
  not_repeatable: "此调用带有附件，而附件不会保留。请新建任务并重新添加附件。",
};
