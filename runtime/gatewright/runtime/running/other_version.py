"""A run of another commit's target, on this checkout's cases and with this checkout's scorers."""

from collections.abc import Sequence
from dataclasses import replace

from gatewright.compiler.plan import Case, Eval, Plan, Target
from gatewright.runtime.running.new_run import setup_of
from gatewright.runtime.running.scorer_services import RunScorerServices
from gatewright.runtime.running.session import RunSession
from gatewright.runtime.running.settings import RunSettings
from gatewright.runtime.running.trial_maker import RunSubject, TrialMaker
from gatewright.runtime.setup.run_setup import RunSetup


class OtherVersionSession(RunSession):
    """The run of a target from a copy of a commit, whose plan is `plan`.

    It takes its scorers, variables, budget and limits from the set-up of this checkout's target.
    """

    def __init__(
        self,
        leading: RunSetup,
        commit: str,
        plan: Plan,
        target: Target,
        eval: Eval,
        cases: Sequence[Case],
        settings: RunSettings,
    ) -> None:
        self._leading = leading
        super().__init__(plan, target, eval, cases, settings)
        self._writer.run = self.run.model_copy(update={"commit": commit})

    def _make_setup(self, target: Target) -> RunSetup:
        # Its own env files are not loaded, since their variables would reach other runs too.
        own = setup_of(self._plan, target, self._eval, self._settings)
        leading = self._leading
        return replace(
            own,
            budget=leading.budget,
            limits=leading.limits,
            secrets=own.secrets | leading.secrets,
            env_files=leading.env_files,
            helper_keys=own.helper_keys | leading.helper_keys,
        )

    def _new_maker(self, subject: RunSubject) -> TrialMaker:
        scoring = replace(self._leading, record=False, secrets=self._setup.secrets)
        services = RunScorerServices(scoring, self._eval)
        services.replays_judge = False
        return TrialMaker(subject, self._setup, services, self._spending)
