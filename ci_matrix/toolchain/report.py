"""What `cuda verify` and `cuda install` found."""

from dataclasses import dataclass, field
from typing import Literal

from ci_matrix.system.redact import redact
from ci_matrix.toolchain.compilers.host import HostCompiler
from ci_matrix.toolchain.environment import Environment
from ci_matrix.toolchain.toolkit import Toolkit

Status = Literal["passed", "warning", "skipped", "failed"]
_OUTPUTS = ("prefix", "nvcc", "nvcc_path", "compiler", "source")


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str
    remedy: str = ""
    log: str = ""  # for the diagnostics bundle


@dataclass(frozen=True)
class Report:
    toolkit: Toolkit | None
    checks: tuple[Check, ...]
    environment: Environment = field(default_factory=Environment)
    compiler: HostCompiler | None = None
    source: str | None = None  # where an install came from, or "reused"

    @property
    def first_failure(self) -> Check | None:
        return next((check for check in self.checks if check.status == "failed"), None)

    def lines(self) -> list[str]:
        rows = [f"{check.status:8}{check.name:12} {check.detail}" for check in self.checks]
        if self.toolkit and not self.first_failure:
            source = f" ({self.source})" if self.source else ""
            rows.append(f"CUDA is ready in {self.toolkit.prefix}{source}")
        return [redact(row) for row in rows]

    def outputs(self) -> dict[str, str]:
        """Return the step's outputs on GitHub."""
        values = self.as_json()
        return {key.replace("_", "-"): str(values[key] or "") for key in _OUTPUTS}

    def as_json(self) -> dict[str, object]:
        return {
            "ok": self.first_failure is None,
            "prefix": self.toolkit and str(self.toolkit.prefix),
            "nvcc": self.toolkit and self.toolkit.version,
            "nvcc_path": self.toolkit and str(self.toolkit.nvcc),
            "compiler": self.compiler and str(self.compiler.cxx),
            "source": self.source,
            "checks": [
                {
                    "name": check.name,
                    "status": check.status,
                    "detail": redact(check.detail),
                    "remedy": redact(check.remedy),
                }
                for check in self.checks
            ],
        }
