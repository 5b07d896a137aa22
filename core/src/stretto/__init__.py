"""Stretto runs coding agents through workflows. Import from here: the modules behind this one are private."""

from stretto import events
from stretto.catalog import Catalog
from stretto.contributions import (
    Activation,
    Backend,
    Condition,
    Cue,
    Entry,
    FollowUp,
    Keys,
    Kind,
    Model,
    Move,
    Question,
    Rank,
    Subcommand,
    Trigger,
    Workspace,
)
from stretto.conversation import open_conversation
from stretto.data import added_keys, new_converter, structure, unstructure
from stretto.definitions import ABORT, COMPLETE, Agent, Definition, Microagent, Step, StepResult, Transition, Workflow
from stretto.documents import MAX_BYTES, locate, parse_yaml, read_text
from stretto.errors import (
    FINAL,
    AccountError,
    Failed,
    Interrupted,
    Outcome,
    Overflow,
    Paused,
    ProviderError,
    Stop,
    StrettoError,
    TooLarge,
    ToolError,
    Unavailable,
    UsageError,
    describe,
    unknown,
)
from stretto.hooks import hookimpl
from stretto.messages import Image, Message, Prompt, Reply, Request, ToolCall, ToolResult, ToolSpec, Usage
from stretto.models import choose_model
from stretto.options import RunCommand, attend, completer, definition_option, on_interrupt, print_json, read_task
from stretto.plugins import Plugins, lazy_names, on_use
from stretto.project import MAX_STEPS, Project
from stretto.requirements import install_command
from stretto.runners import Command, CommandResult, Launch, Runner, Shell
from stretto.runs import Run, run
from stretto.schema import json_schema
from stretto.scope import Scope
from stretto.secrets import KEY_FILE, SECRET_FILE, holds_secret
from stretto.settings import CoreSettings, Settings, combine, setting
from stretto.state import Conversation, Execution, State, step_id
from stretto.text import RESULT_LIMIT, clip, duration, fill, money, paragraphs, printable, prompt, say, some, warn
from stretto.tools import Access, Tool, Toolset, tool
from stretto.waiting import Background
from stretto.workflow import run_workflow

__all__ = [
    "ABORT", "COMPLETE", "FINAL", "KEY_FILE", "MAX_BYTES", "MAX_STEPS", "RESULT_LIMIT", "SECRET_FILE", "Access",
    "AccountError", "Activation", "Agent", "Backend", "Background", "Catalog", "Command", "CommandResult", "Condition",
    "Conversation", "CoreSettings", "Cue", "Definition", "Entry", "Execution", "Failed", "FollowUp", "Image",
    "Interrupted", "Keys", "Kind", "Launch", "Message", "Microagent", "Model", "Move", "Outcome", "Overflow", "Paused",
    "Plugins", "Project", "Prompt", "ProviderError", "Question", "Rank", "Reply", "Request", "Run", "RunCommand",
    "Runner", "Scope", "Settings", "Shell", "State", "Step", "StepResult", "Stop", "StrettoError", "Subcommand",
    "TooLarge", "Tool", "ToolCall", "ToolError", "ToolResult", "ToolSpec", "Toolset", "Transition", "Trigger",
    "Unavailable", "Usage", "UsageError", "Workflow", "Workspace", "added_keys", "attend", "choose_model", "clip",
    "combine", "completer", "definition_option", "describe", "duration", "events", "fill", "holds_secret", "hookimpl",
    "install_command", "json_schema", "lazy_names", "locate", "money", "new_converter", "on_interrupt", "on_use",
    "open_conversation", "paragraphs", "parse_yaml", "print_json", "printable", "prompt", "read_task", "read_text",
    "run", "run_workflow", "say", "setting", "some", "step_id", "structure", "tool", "unknown", "unstructure", "warn",
]  # fmt: skip
