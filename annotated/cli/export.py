"""Write a language model as a folder that `transformers` opens."""

from argparse import ArgumentParser, Namespace


def add_options(command: ArgumentParser) -> None:
    command.add_argument("model", help="shakespeare, a folder, an adapter, or a name on the hub")
    command.add_argument("folder", help="a new or empty folder")


def run(args: Namespace) -> None:
    from annotated import LanguageModel

    LanguageModel.load(args.model, "cpu").export(args.folder)
    print(args.folder)
