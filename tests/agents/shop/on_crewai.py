import shop
from crewai import Agent, Crew, Flow, Task
from crewai.flow import start
from crewai.project import CrewBase
from crewai.project import crew as builds_crew
from crewai.tools import BaseTool, tool
from pydantic import BaseModel


class Receipt(BaseModel):
    order_id: str
    amount: float


class Refund(BaseTool):
    name: str = "Issue refund"
    description: str = "Refund an order."

    def _run(self, order_id: str, amount: float) -> str:
        return shop.issue_refund(order_id, amount)


def new_agent():
    tools = [tool(shop.lookup_order), Refund(), tool(shop.delete_account)]
    about = {"role": "Assistant", "goal": shop.INSTRUCTIONS, "backstory": "You know the shop."}
    return Agent(**about, tools=tools, llm="gpt-4o-mini")


def new_crew(description="{question}", stream=False, **options):
    helper = new_agent()
    task = Task(description=description, expected_output="A reply.", agent=helper, **options)
    return Crew(agents=[helper], tasks=[task], stream=stream)


agent = new_agent()
crew = new_crew()
streamed = new_crew(stream=True)
structured = new_crew(output_pydantic=Receipt)
with_two_inputs = new_crew('It is {year}. Answer as in {"a": 1}. {question}')


def answer(question):
    return crew.kickoff(inputs={"question": question})


@CrewBase
class ShopCrew:
    agents_config = None
    tasks_config = None

    @builds_crew
    def crew(self):
        return new_crew()


class Visit(BaseModel):
    question: str = ""


class ShopFlow(Flow[Visit]):
    @start()
    def reply(self):
        return new_crew().kickoff(inputs={"question": self.state.question})
