; Without the plugin the allocator runs out of registers.
; RUN: not llc -mcpu=atmega328p %s -o /dev/null
; RUN: takt-cc -mmcu=atmega328p -Os -Xclang -disable-llvm-passes -c %s

target triple = "avr"

declare ptr @make() addrspace(1)
declare void @wait() addrspace(1)

define void @attach(ptr %list) addrspace(1) {
  %node = call addrspace(1) ptr @make()
  %mark = getelementptr i8, ptr %node, i16 1
  %link = getelementptr i8, ptr %node, i16 2
  %tail = getelementptr i8, ptr %list, i16 2
  call addrspace(1) void @wait()
  store i8 0, ptr %mark
  store ptr %link, ptr %list
  store ptr null, ptr %tail
  ret void
}
